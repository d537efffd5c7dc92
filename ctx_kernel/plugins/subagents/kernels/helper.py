"""Runs inside a sub-agent's kernel, to list and move its variables. It is sent there as source."""

import base64
import io
import os
import pickle
import sys
from pathlib import Path
from typing import Any

CHUNK_BYTES = 3 << 20  # a Jupyter server takes messages of up to 10 MiB


class KernelHelper:
    def __init__(self, shell: Any, variables: Any, serialization: Any) -> None:
        self._shell, self._variables, self._serialization = shell, variables, serialization
        self._payload = io.BytesIO()
        shell.ask_exit = sys.exit  # so that `exit()` ends the step, not the kernel
        self._pid = os.getpid()
        shell.events.register("post_run_cell", self._end_fork)

    def enter(self, folder: str) -> None:
        if not (path := Path(folder).expanduser()).is_dir():
            raise ValueError(f"The server has no folder {path.absolute()}. Give another cwd.")
        os.chdir(path)

    def variables(self) -> dict[str, str]:
        values = self._variables.visible(self._shell)
        return {name: self._variables.describe(value) for name, value in values.items()}

    def load(self, name: str, file: str) -> None:
        self._shell.user_ns[name] = pickle.loads(Path(file).read_bytes())

    def dump(self, name: str, file: str) -> None:
        Path(file).write_bytes(self._serialization.pickled(self._value(name)))

    # On a server, variables are sent in chunks.

    def write(self, chunk: str) -> None:
        self._payload.write(base64.b64decode(chunk))

    def unpack(self, name: str) -> None:
        payload, self._payload = self._payload, io.BytesIO()
        self._shell.user_ns[name] = pickle.loads(payload.getvalue())

    def pack(self, name: str) -> None:
        self._payload = io.BytesIO(self._serialization.as_data(self._value(name)))

    def read(self) -> str:
        return base64.b64encode(self._payload.read(CHUNK_BYTES)).decode()

    def _end_fork(self, result: Any) -> None:
        """A process that a step forked must not go on as a second copy of the kernel."""
        if os.getpid() == self._pid:
            return
        error = result.error_in_exec
        status = error.code if isinstance(error, SystemExit) else error
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status & 0xFF if isinstance(status, int) else int(status is not None))

    def _value(self, name: str) -> Any:
        if name not in self._shell.user_ns:
            raise NameError("the agent did not define it")
        return self._shell.user_ns[name]
