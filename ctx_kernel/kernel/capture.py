"""Hold an execution's outputs until they are recorded: a little in memory, the rest in a spool."""

import json
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from typing import IO, Any

from ctx_kernel.journal.bundles import Output, best_form

KEPT_CHARS = 100_000_000
_TAIL_CHARS = 1 << 19
_SLICE_CHARS = 1 << 18
_MEMORY_BYTES = 1 << 14


class Spool:
    """One nameless temporary file for many captures. It vanishes with the process."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def write(self, data: bytes) -> range:
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(self._end)
            if self._file.write(data) != len(data):
                raise OSError("the disk is full")
            self._end += len(data)
            return range(self._end - len(data), self._end)

    def read(self, extent: range) -> bytes:
        assert self._file
        with self._lock:
            self._file.seek(extent.start)
            return self._file.read(len(extent))

    def release(self, extents: list[range]) -> None:
        """Reuse the space if it is at the end, as it is when an animation clears each frame."""
        with self._lock:
            for extent in reversed(extents):
                if extent.stop == self._end:
                    self._end = extent.start


class Capture:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.displays: dict[str, dict[str, Any]] = {}  # the latest form of those that have an id
        self.disk_error: OSError | None = None
        self._extents: list[range] = []
        self._clear()

    def __bool__(self) -> bool:
        return self._size > 0

    def add(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "clear_output":
            self._clear_at_next = True
            if not content.get("wait"):
                self._clear()
            return
        if self._clear_at_next:
            self._clear()
        if kind == "stream":
            self._add_text(content["name"], content["text"])
        elif kind == "error":
            error = {key: content[key] for key in ("ename", "evalue", "traceback")}
            self._keep({"output_type": "error", **error}, sum(map(len, error["traceback"])) + 1)
        else:
            self._add_display(best_form(content["data"]), content.get("transient") or {})

    def outputs(self) -> Iterator[Output]:
        for extent in [*self._extents, None]:
            lines = self._spool.read(extent) if extent else bytes(self._pending)
            yield from (self._resolved(json.loads(line)) for line in lines.splitlines())
        why = "the disk was full" if self.disk_error else "the output passed 100 MB"
        gap = f"[{self._dropped:,} characters were not kept: {why}]"
        said = (
            [{"output_type": "display_data", "data": {"text/plain": gap}}] if self._dropped else []
        )
        # Said at the gap and again at the end, where a preview shows it.
        yield from (*said, *(self._resolved(output) for output, _ in list(self._tail)), *said)

    def _clear(self) -> None:
        self._spool.release(self._extents)
        self._extents, self._pending = [], bytearray()
        self._tail: deque[tuple[Output, int]] = deque()
        self._size = self._tail_size = self._dropped = 0
        self._clear_at_next = False
        self.displays.clear()

    def _add_text(self, stream: str, text: str) -> None:
        for start in range(0, len(text), _SLICE_CHARS):
            piece = text[start : start + _SLICE_CHARS]
            self._keep({"output_type": "stream", "name": stream, "text": piece}, len(piece))

    def _add_display(self, data: dict[str, Any], transient: dict[str, Any]) -> None:
        [value] = data.values()
        if display_id := transient.get("display_id"):
            self.displays[display_id] = data
            self._keep({"output_type": "display_data", "display_id": display_id}, 1)
        elif "text/plain" in data and len(value) > _SLICE_CHARS:
            self._add_text("display", value)
        else:
            size = len(value) if isinstance(value, str) else 0
            self._keep({"output_type": "display_data", "data": data}, size + 1)

    def _keep(self, output: Output, size: int) -> None:
        if self._size < KEPT_CHARS and not self.disk_error:
            self._pending += json.dumps(output, default=_as_json).encode() + b"\n"
            if len(self._pending) > _MEMORY_BYTES:
                self._spill()
        else:
            self._tail.append((output, size))
            self._tail_size += size
            while self._tail_size > _TAIL_CHARS and len(self._tail) > 1:
                _, oldest = self._tail.popleft()
                self._tail_size, self._dropped = self._tail_size - oldest, self._dropped + oldest
        self._size += size

    def _spill(self) -> None:
        try:
            self._extents.append(self._spool.write(bytes(self._pending)))
            self._pending = bytearray()
        except OSError as error:
            self.disk_error = error

    def _resolved(self, output: Output) -> Output:
        if "display_id" not in output:
            return output
        return {"output_type": "display_data", "data": self.displays[output["display_id"]]}


def _as_json(value: object) -> str:
    """A raw display may hold an image as bytes, which the session encodes in the same way."""
    import base64

    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
