"""Hold an execution's outputs until they are recorded: a little in memory, the rest in a spool."""

import base64
import json
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from typing import IO, Any

from ctx_kernel.journal.bundles import Output

# The messages that decide what a cell shows. An Output widget speaks through its comm.
MESSAGES = {"stream", "display_data", "execute_result", "error", "clear_output", "comm_msg"}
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
    """A cell's output area, or that of an Output widget within it."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.disk_error: OSError | None = None
        self._extents: list[range] = []
        self._entered: list[str] = []  # widgets in a `with` block; the innermost gets output
        self._clear()

    def __bool__(self) -> bool:
        return self._size > 0

    def add(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "comm_msg":
            self._follow_widget(content["comm_id"], content["data"])
        elif self._entered:
            self._widget(self._entered[-1]).add(kind, content)
        elif kind == "clear_output":
            self._clear_at_next = True
            if not content.get("wait"):
                self._clear()
        else:
            self._add_output(kind, content)

    def update(self, content: dict[str, Any]) -> None:
        """Replace the data of the display with this id, if that display was captured here."""
        if (display_id := (content.get("transient") or {}).get("display_id")) in self._displays:
            self._displays[display_id] = _serialised(content["data"])
        for widget in self._widgets.values():
            widget.update(content)

    def outputs(self) -> Iterator[Output]:
        for extent in [*self._extents, None]:
            for line in (self._spool.read(extent) if extent else bytes(self._pending)).splitlines():
                yield from self._resolved(line)
        why = "the disk was full" if self.disk_error else "the output passed 100 MB"
        gap = f"[{self._dropped:,} characters were not kept: {why}]"
        note = {"output_type": "display_data", "data": {"text/plain": gap}}
        notes = [note] if self._dropped else []
        yield from notes
        for line, _ in list(self._tail):
            yield from self._resolved(line)
        yield from notes  # again at the end, where a preview shows it

    def _clear(self) -> None:
        self._spool.release(self._extents)
        self._extents, self._pending = [], bytearray()
        self._tail: deque[tuple[bytes, int]] = deque()
        self._size = self._tail_size = self._dropped = 0
        self._clear_at_next = False
        self._displays: dict[str, bytes] = {}  # the latest data, by display id
        self._widgets: dict[str, Capture] = {}

    def _follow_widget(self, id: str, message: dict[str, Any]) -> None:
        state = message.get("state", {}) if message.get("method") == "update" else {}
        if state.get("msg_id"):
            self._entered.append(id)
        elif "msg_id" in state:
            self._entered = [each for each in self._entered if each != id]
        elif isinstance(state.get("outputs"), list | tuple):  # as `append_stdout` sets them
            (widget := self._widget(id))._clear()
            for output in state["outputs"]:
                widget.add(output["output_type"], output)

    def _widget(self, id: str) -> "Capture":
        if id not in self._widgets:
            self._widgets[id] = Capture(self._spool)
            self._keep({"widget": id})
        return self._widgets[id]

    def _add_output(self, kind: str, content: dict[str, Any]) -> None:
        if self._clear_at_next:
            self._clear()
        data = content.get("data", {})
        if kind == "stream":
            self._add_text(content["name"], content["text"])
        elif kind == "error":
            error = {key: content[key] for key in ("ename", "evalue", "traceback")}
            self._keep({"output_type": "error", **error})
        elif display_id := (content.get("transient") or {}).get("display_id"):
            self._displays[display_id] = _serialised(data)
            self._keep({"display_id": display_id})
        elif data.keys() == {"text/plain"} and len(data["text/plain"]) > _SLICE_CHARS:
            self._add_text("display", data["text/plain"])
        else:
            self._keep({"output_type": "display_data", "data": data})

    def _add_text(self, stream: str, text: str) -> None:
        for start in range(0, len(text), _SLICE_CHARS):
            piece = text[start : start + _SLICE_CHARS]
            self._keep({"output_type": "stream", "name": stream, "text": piece})

    def _keep(self, output: Output) -> None:
        line = _serialised(output)
        size = len(output.get("text", line))
        if self._size < KEPT_CHARS and not self.disk_error:
            self._pending += line + b"\n"
            if len(self._pending) > _MEMORY_BYTES:
                self._spill()
        else:
            self._tail.append((line, size))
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

    def _resolved(self, line: bytes) -> Iterator[Output]:
        match output := json.loads(line):
            case {"widget": id}:
                yield from self._widgets[id].outputs()
            case {"display_id": id}:
                yield {"output_type": "display_data", "data": json.loads(self._displays[id])}
            case _:
                yield output


def _serialised(value: object) -> bytes:
    return json.dumps(value, default=_as_json).encode()


def _as_json(value: object) -> str:
    """A raw display may hold an image as bytes, which the session encodes in the same way."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
