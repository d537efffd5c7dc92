"""A sub-agent's own kernel, reached through its supervisor process."""

import ast
import base64
import inspect
import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.kernel import variables
from ctx_kernel.kernel.capture import MESSAGES, Capture, Spool
from ctx_kernel.kernel.protocol import Execution, Kernel
from ctx_kernel.plugins.subagents.kernels import helper, serialization

_NOTEBOOK_VARIABLES = ("JPY_SESSION_NAME", "CTX_KERNEL_NOTEBOOK")
_SHUTDOWN_SECONDS = 15
# The helpers go in modules of their own, so that the namespace holds only the agent's names.
_INSTALL = """
import __future__, sys, types, IPython
modules = {}
for name, source in sources.items():
    modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec", __future__.annotations.compiler_flag), vars(modules[name]))
shell = IPython.get_ipython()
shell._ctx_helper = modules["helper"].KernelHelper(
    shell, modules["variables"], modules["serialization"]
)
"""


class KernelLost(CtxError):
    """The kernel died, was stopped or cannot be reached, so no further step can run."""


class SubagentKernel(Kernel):
    def __init__(self, options: dict[str, str], is_private: Callable[[str], bool]) -> None:
        """`options` are the arguments of `supervisor.local` or `supervisor.remote`."""
        self._options, self._is_private = options, is_private
        self._copied: list[str] = []
        self._has_private = False
        self._capture = Capture(Spool())
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._transfer_file = ""  # A local kernel has this file, which is quicker than messages.
        self._failure = "The kernel was stopped."
        environment = {
            name: os.environ[name] for name in os.environ if name not in _NOTEBOOK_VARIABLES
        }
        self._supervisor = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            # In its own process group, signals to the notebook's kernel do not reach it.
            start_new_session=os.name == "posix",
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def start(self, folder: str) -> None:
        try:
            # The options may hold a token. They go by stdin, since a command line is public.
            self._transfer_file = self._request(self._options)["transfer_file"]
        except KernelLost as error:
            advice = (
                "\nCheck remote_url, remote_kernel and JUPYTER_GATEWAY_AUTH_TOKEN."
                if "url" in self._options
                else ""
            )
            raise KernelLost(f"The kernel did not start. {error}{advice}") from None
        sources = {
            module.__name__.rpartition(".")[2]: inspect.getsource(module)
            for module in (helper, serialization, variables)
        }
        self._evaluate(f"exec({_INSTALL!r}, {{'sources': {sources!r}}})")
        if folder:
            self._call("enter", folder)

    def run(self, code: str) -> Execution:
        self._capture = capture = Capture(Spool())
        try:
            reply = self._request({"code": code})
        except KeyboardInterrupt:
            return Execution(capture.outputs(), interrupted=True)
        except KernelLost as lost:  # The output so far is kept, since it may say why.
            reply = {}
            capture.add("error", {"ename": "KernelLost", "evalue": str(lost), "traceback": []})
        for payload in reply.get("payload", []):
            if payload["source"] == "page":  # IPython answers `name?` with this payload.
                capture.add("display_data", payload)
        return Execution(capture.outputs())

    def variables(self) -> dict[str, str]:
        # Its steps are not traced, so anything in it may have been made from a private copy.
        self._has_private |= any(map(self._is_private, self._copied))
        return {
            name: "private" if self._has_private else str(about)
            for name, about in self._call("variables").items()
        }

    def put(self, name: str, payload: bytes) -> None:
        self._copied.append(name)
        if self._transfer_file:
            Path(self._transfer_file).write_bytes(payload)
            self._call("load", name, self._transfer_file)
            return
        for start in range(0, len(payload), helper.CHUNK_BYTES):
            chunk = payload[start : start + helper.CHUNK_BYTES]
            self._call("write", base64.b64encode(chunk).decode())
        self._call("unpack", name)

    def take(self, name: str) -> bytes:
        if self._transfer_file:
            self._call("dump", name, self._transfer_file)
            return Path(self._transfer_file).read_bytes()
        self._call("pack", name)
        return b"".join(map(base64.b64decode, iter(lambda: self._call("read"), "")))

    def close(self) -> None:
        """End the kernel and whatever it is running. Any thread may call this."""
        assert self._supervisor.stdin
        with suppress(OSError, ValueError), self._supervisor.stdin as requests:
            requests.write(b"\n")
        # A supervisor that waits on a slow server is not killed: the kernel would stay running.
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(_SHUTDOWN_SECONDS)

    def _call(self, method: str, *arguments: object) -> Any:
        call = f"__import__('IPython').get_ipython()._ctx_helper.{method}(*{arguments!r})"
        return json.loads(self._evaluate(f"__import__('json').dumps({call})"))

    def _evaluate(self, expression: str) -> Any:
        """Evaluate an expression, which unlike code leaves no trace in the kernel's history."""
        self._capture = Capture(Spool())
        reply = self._request({"code": "", "silent": True, "user_expressions": {"it": expression}})
        if not (result := reply.get("user_expressions", {}).get("it")):
            raise KernelLost("That is not a Python kernel. Set remote_kernel to one that is.")
        if result["status"] != "ok":
            raise CtxError(f"{result['ename']}: {result['evalue']}")
        return ast.literal_eval(result["data"]["text/plain"])

    def _request(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._supervisor.stdin
        with suppress(OSError, ValueError):  # If it has exited, its last message says why.
            self._supervisor.stdin.write(json.dumps(request).encode() + b"\n")
            self._supervisor.stdin.flush()
        while True:
            with suppress(queue.Empty):  # On Windows, only a timed wait can be interrupted.
                if (reply := self._replies.get(timeout=0.2)) is not None:
                    return reply
                self._replies.put(None)
                raise KernelLost(self._failure)

    def _listen(self) -> None:
        assert self._supervisor.stdout
        try:
            with self._supervisor.stdout as lines:
                for line in lines:
                    self._handle(*json.loads(line))
        except Exception as error:  # a traceback from this thread would land in some user's cell
            self._failure = f"The kernel sent something unreadable ({error!r})."
        self._replies.put(None)

    def _handle(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "reply":
            self._replies.put(content)
        elif kind == "failure":
            self._failure = content["reason"]
        elif kind in MESSAGES:
            self._capture.add(kind, content)
        elif kind == "update_display_data":
            self._capture.update(content)
