"""What is the same for every server that is reached over HTTP, whichever SDK reaches it."""

import sys
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import httpx2

from ctx_kernel.context.request import Body
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Source
from ctx_kernel.model import discovery, failures
from ctx_kernel.model.protocol import ATTEMPTS, Listener, ModelServer, Reply, Usage

_T = TypeVar("_T")
NO_KEY = "no-key"  # The SDKs insist on a key, though a local server may need none.
_SHORTEST_KEY = 8  # A shorter key is a placeholder, such as "ollama".
_LONGEST_WAIT = 60.0
_STOP_BREAKS_A_WAIT = sys.platform != "win32"  # There, Stop only sets a flag for Python to find.


class HostedServer(ModelServer):
    embedded = False
    url: str

    def __init__(self) -> None:
        self.remarks = []
        self._tuning: dict[str, Body] = {}  # by model, the fields that are added to its requests
        self._is_llama_cpp = False

    def describe(self, model: str) -> dict[str, Any]:
        found = discovery.describe(model, self.url, self._get)
        self._tuning[found.get("model", model)] = found.get("tuning", {})
        self._is_llama_cpp = found.get("server") == "llama.cpp"
        return found

    def admit(self) -> None:
        """A hosted server takes any number of requests at once."""

    def ask(
        self,
        body: Body,
        source: Source,
        listener: Listener,
        bill: Callable[[Usage], None],
        attempts: int = ATTEMPTS,
    ) -> Reply:
        """Retry here rather than in the SDK, which does not once a stream has begun."""
        if "thinking" not in body:
            body = self._tuning.get(body["model"], {}) | body
        for attempt in range(1, attempts):
            try:
                return self._stream(body, source, listener, bill)
            except failures.Transient as failure:
                seconds = _wait_asked_for(failure.__cause__, 0.25 * 2**attempt)
                listener.retrying(str(failure).splitlines()[0], seconds)
                interruptibly(time.sleep, seconds)
                self.require_in_use(source)
        return self._stream(body, source, listener, bill)

    @abstractmethod
    def _stream(
        self, body: Body, source: Source, listener: Listener, bill: Callable[[Usage], None]
    ) -> Reply: ...

    @abstractmethod
    def _fetch(self, path: str, body: Body | None, seconds: float) -> object:
        """Raise a failure's explanation, with the SDK's error as its cause."""

    def _headers(self, source: Source) -> dict[str, str]:
        """llama.cpp may hang up after a stream, just as the next request takes its connection."""
        return {"x-ctx-source": source} | ({"connection": "close"} if self._is_llama_cpp else {})

    def _get(self, path: str, body: Body | None = None, seconds: float = 10) -> dict[str, Any]:
        """Fetch a page of JSON, or {} if the server has none. With a body, send a POST."""
        try:
            found = interruptibly(self._fetch, path, body, seconds)
        except (failures.Unauthorized, failures.NeedsWorkspace):
            raise
        except CtxError as failure:
            if _response_behind(failure.__cause__):
                return {}
            raise
        except ValueError:  # The page only claimed to be JSON.
            return {}
        return found if isinstance(found, dict) else {}


def interruptibly(call: Callable[..., _T], *arguments: object) -> _T:
    """Make a call that may block for long, so that Stop ends the wait for it on any platform."""
    if _STOP_BREAKS_A_WAIT:
        return call(*arguments)
    result: Future[_T] = Future()

    def work() -> None:
        try:
            result.set_result(call(*arguments))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name="ctx-kernel wait", daemon=True).start()
    while not result.done():
        wait([result], 0.1)
    return result.result()


def interruptible(events: Iterator[_T]) -> Iterator[_T]:
    while (event := interruptibly(next, events, None)) is not None:
        yield event


def without_key(message: str, key: str | None) -> str:
    """Some servers quote the key, and errors are saved with the notebook."""
    return message.replace(key, "[the key]") if key and len(key) >= _SHORTEST_KEY else message


def shown(url: httpx2.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None)).rstrip("/")


def _response_behind(error: BaseException | None) -> httpx2.Response | None:
    return getattr(error, "response", None)


def _wait_asked_for(cause: BaseException | None, otherwise: float) -> float:
    if response := _response_behind(cause):
        with suppress(KeyError, ValueError):
            return max(0.0, min(_LONGEST_WAIT, float(response.headers["retry-after"])))
    return otherwise
