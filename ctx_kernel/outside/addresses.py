"""How `ctx-kernel mcp` finds and reaches the kernels that the user has shared.

A shared kernel listens on a Unix socket (a named pipe on Windows) and writes its address and a
secret to a file that only the user can read. Each end proves that it has the secret. Messages are
JSON, since the pickles that `multiprocessing` would send can run code.
"""

import json
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Address:
    notebook: str  # its path, or else words by which the user would know the kernel
    socket: str
    secret: str
    pid: int

    def publish(self) -> None:
        path = _file(self.pid)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.chmod(0o700)
        draft = path.with_suffix(".draft")
        draft.touch(0o600)
        draft.write_text(json.dumps(asdict(self)), encoding="utf-8")
        draft.replace(path)

    def withdraw(self) -> None:
        _file(self.pid).unlink(missing_ok=True)

    def connect(self) -> Connection:
        return Client(self.socket, authkey=self.secret.encode())

    @property
    def is_alive(self) -> bool:
        """A kernel that was killed leaves its file, and another process may have its id by now."""
        with suppress(psutil.Error, OSError):
            process, published = psutil.Process(self.pid), _file(self.pid).stat().st_mtime
            return (
                process.status() != psutil.STATUS_ZOMBIE and process.create_time() < published + 2
            )
        return False


def shared_kernels() -> list[Address]:
    found = []
    for path in _file("*").parent.glob(_file("*").name):
        with suppress(OSError, ValueError, TypeError):
            if (address := Address(**json.loads(path.read_bytes()))).is_alive:
                found.append(address)
            else:
                address.withdraw()
    return sorted(found, key=lambda each: each.notebook)


def send(connection: Connection, **message: Any) -> None:
    connection.send_bytes(json.dumps(message).encode())


def receive(connection: Connection) -> dict[str, Any]:
    return dict(json.loads(connection.recv_bytes()))


def _file(pid: int | str) -> Path:
    """This is not under Jupyter's folders, as agents start servers without the variables for them.

    Several machines may share one home, hence the host's name.
    """
    return Path.home() / ".cache" / "ctx-kernel" / "shared" / f"{pid}@{socket.gethostname()}.json"
