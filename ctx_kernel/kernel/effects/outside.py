"""The functions that reach the network and start other programs."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from urllib.parse import urlsplit

from ctx_kernel.journal.accesses import Access
from ctx_kernel.kernel.effects.hooks import Hook, HookedCall

_FETCHES = ("GET", "HEAD", "OPTIONS")
# What these send on a connection is seen by another hook, which can tell a fetch from a message.
_SEEN_HIGHER_UP = {"http", "urllib3", "smtplib", "aiohttp", "aiohappyeyeballs", "anyio"}
_SEEN_HIGHER_UP |= {"sqlalchemy", "psycopg"}
# These start programs and open connections for their own ends: to list fonts, or to run workers.
_HOUSEKEEPING = {"platform", "ctypes", "uuid", "matplotlib", "multiprocessing", "joblib", "loky"}
_HOUSEKEEPING |= {"kaleido", "choreographer", "debugpy", "pyspark", "py4j"}


def _request(method: str, host: str | None) -> list[Access]:
    return [Access("network", host or "", "read" if method in _FETCHES else "sent", remote=True)]


def _by_http_client(call: HookedCall) -> list[Access]:
    connection, url = call.args[0], call.given(2, "url")  # The URL is whole only for a proxy.
    host = urlsplit(url).hostname or connection._tunnel_host or connection.host
    return _request(call.given(1, "method").upper(), host)


def _by_httpx(call: HookedCall) -> list[Access]:
    request = call.given(1, "request")
    return _request(request.method, request.url.host)


def _by_aiohttp(call: HookedCall) -> list[Access]:
    return _request(call.args[1].upper(), urlsplit(str(call.args[2])).hostname)


def _mail(call: HookedCall) -> list[Access]:
    return _request("MAIL", call.args[0]._host)


def _connection(call: HookedCall) -> Iterator[Access]:
    address = call.args[-1]
    if isinstance(address, tuple) and call.through.isdisjoint(_SEEN_HIGHER_UP | _HOUSEKEEPING):
        yield Access("network", f"{address[0]}:{address[1]}", "unknown", remote=True)


def _program(position: int, call: HookedCall) -> Iterator[Access]:
    """Keep only the program's name, since its arguments and settings may hold a password."""
    if call.through.isdisjoint(_HOUSEKEEPING):
        given = call.given(position, "args", "cmd", "command")
        first = given if isinstance(given, str | bytes | os.PathLike) else given[0]
        line = re.sub(r"""\w+=(?:'[^']*'|"[^"]*"|\S)*""", "", os.fsdecode(first))
        yield Access("program", PurePath(next(iter(line.split()), "")).name, "unknown")


HOOKS = [
    Hook("http.client:HTTPConnection.putrequest", _by_http_client),
    *(
        Hook(f"{module}:{method}", _by_httpx)
        for module in ("httpx", "httpx2")
        for method in ("HTTPTransport.handle_request", "AsyncHTTPTransport.handle_async_request")
    ),
    Hook("aiohttp:ClientSession._request", _by_aiohttp),
    Hook("smtplib:SMTP.mail", _mail),
    *(Hook(f"socket:socket.{name}", _connection) for name in ("connect", "connect_ex", "sendto")),
    *(Hook(f"os:{name}", partial(_program, 0)) for name in ("system", "posix_spawn", "spawnv")),
    Hook("subprocess:Popen.__init__", partial(_program, 1)),
    Hook("ipykernel.zmqshell:ZMQInteractiveShell.system", partial(_program, 1)),  # `!command`
    Hook("IPython.core.magics.script:ScriptMagics.shebang", partial(_program, 1)),  # `%%bash`
]
