"""The output store: each run's source and outputs, whole, as `run-N.txt` and `run-N.K.png`.

An image is kept as it came, and is scaled only when it is sent, which most never are.
"""

import base64
import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.captions import caption
from ctx_kernel.journal.records import OUTPUT_HEADING, Block
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.outputs import drawing, pictures
from ctx_kernel.outputs.parts import Chart, Unseen

EDGE_CHARS = 16_000  # This much of each end of a run is enough for any preview.
_CHUNK_CHARS = 1 << 20
_MOST_UNDRAWN = 6  # Each chart takes up to a second to draw, and the user is waiting.


@dataclass(frozen=True)
class Excerpt:
    """The source of a run and the two ends of its output. They overlap if it is short."""

    source: str
    head: str
    tail: str


@dataclass
class StoredOutput:
    digest: str = ""
    length: int = 0
    head: str = ""
    tail: str = ""
    error: str = ""
    error_name: str = ""
    images: list[Block] = field(default_factory=list)
    charts: int = 0
    unseen: int = 0


class OutputStore:
    def __init__(self, folder: Path, on_disk_error: Callable[[OSError], None]) -> None:
        self._folder = folder
        self._on_disk_error = on_disk_error
        self._unsaved: dict[str, Excerpt] = {}  # what is left of runs that the disk refused
        self._undrawn: deque[tuple[str, Chart]] = deque(maxlen=_MOST_UNDRAWN)  # by file name
        self.image_base64 = lru_cache(maxsize=128)(self._image_base64)

    def write(
        self,
        run: str,
        source: str,
        outputs: Iterable[Output],
        mask: Callable[[str], str],
        draws: bool = True,
    ) -> StoredOutput:
        """Store a run. With `draws`, its charts may be drawn later for a model that sees."""
        written, digest = StoredOutput(), hashlib.sha256()

        def watched() -> Iterator[Output]:
            for output in outputs:
                if output["output_type"] == "error":
                    written.error = mask(f"{output['ename']}: {output['evalue']}")
                    written.error_name = str(output["ename"])
                yield output

        def keep_image(encoded: str) -> str:
            digest.update(encoded.encode())
            image = self._save_image(f"{run}.{len(written.images) + 1}", encoded)
            if not image:
                written.unseen += 1
                return "[an image that could not be read or saved]"
            written.images.append(image | {"offset": written.length})
            return caption(len(written.images))

        def note(part: Chart | Unseen) -> None:
            if isinstance(part, Unseen):
                written.unseen += 1
            elif not part.has_picture:
                written.charts += 1
                (self._folder / (name := _chart_file(run, written.charts))).unlink(missing_ok=True)
                if draws and drawing.can_draw(part):
                    self._undrawn.append((name, part))

        self._remove(run)  # A kill may have left files under this id, shared with a fork.
        self._append(run, source + OUTPUT_HEADING)
        for piece in map(mask, transcript(watched(), keep_image, note)):
            digest.update(piece.encode())
            written.length += len(piece)
            written.head += piece[: EDGE_CHARS - len(written.head)]
            written.tail = (written.tail + piece[-EDGE_CHARS:])[-EDGE_CHARS:]
            self._append(run, piece)
        if run in self._unsaved:
            self._unsaved[run] = Excerpt(source, written.head, written.tail)
        written.digest = digest.hexdigest()[:16]
        return written

    def drawings(self, run: str, charts: int) -> list[Block]:
        """Return pictures of a run's charts. They vary by machine, so `Ran.images` omits them."""
        names = [_chart_file(run, number) for number in range(1, charts + 1)]
        if any(name in names for name, _ in list(self._undrawn)):
            waiting = dict(self._undrawn)  # Draw them all at once, since starting takes longest.
            self._undrawn.clear()
            for name, png in zip(waiting, drawing.draw(list(waiting.values())), strict=True):
                self._save_image(name.removesuffix(".png"), png)
        paths = (self._folder / name for name in names)
        return [_as_block(x.name, pictures.examine(x.read_bytes())) for x in paths if x.is_file()]

    def has(self, run: str) -> bool:
        return self.path(run).is_file()

    def chunks(self, run: str) -> Iterator[str]:
        with self.path(run).open(encoding="utf-8", newline="") as file:
            while chunk := file.read(_CHUNK_CHARS):
                yield chunk

    def read(self, run: str, offset: int, limit: int) -> str:
        page = ""
        for chunk in self.chunks(run):
            page += chunk[offset : offset + limit - len(page)]
            offset = max(0, offset - len(chunk))
            if len(page) == limit:
                break
        return page

    def excerpt(self, run: str, output_start: int) -> Excerpt:
        if not self.has(run):
            return self._unsaved.get(run, Excerpt("[no longer on disk]", "", ""))
        start = self.read(run, 0, output_start + EDGE_CHARS)
        source, head = start[:output_start].removesuffix(OUTPUT_HEADING), start[output_start:]
        if len(head) < EDGE_CHARS:
            return Excerpt(source, head, head)
        with self.path(run).open("rb") as file:
            file.seek(max(0, self.path(run).stat().st_size - 4 * EDGE_CHARS))
            return Excerpt(source, head, file.read().decode(errors="ignore")[-EDGE_CHARS:])

    def erase(self, run: str) -> None:
        self._remove(run)
        self.erase_images(run)

    def rewrite(
        self, run: str, output_start: int, source: str, change: Callable[[str], str]
    ) -> tuple[int, int] | None:
        """Change a stored run. Return its new `output_start` and length, or None if unchanged."""
        path, start = self.path(run), source + OUTPUT_HEADING
        draft = path.with_suffix(".draft")  # Write a new file, since a fork may share the old one.
        try:
            with (
                path.open(encoding="utf-8", newline="") as old,
                draft.open("w", encoding="utf-8", newline="") as new,
            ):
                changed, length = old.read(output_start) != start, new.write(start)
                while piece := old.read(_CHUNK_CHARS) + old.readline(_CHUNK_CHARS):
                    length += new.write(result := change(piece))
                    changed |= result != piece
            if changed:
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return (len(start), length) if changed else None

    def erase_images(self, run: str) -> None:
        others = (each for each in self._undrawn if not each[0].startswith(f"{run}."))
        self._undrawn = deque(others, _MOST_UNDRAWN)
        for image in self._folder.glob(f"{run}.*.*"):
            image.unlink()
        self.image_base64.cache_clear()

    def path(self, run: str) -> Path:
        return self._folder / f"{Path(run).name}.txt"

    def _remove(self, run: str) -> None:
        self._unsaved.pop(run, None)
        if self.has(run):
            self.path(run).unlink()

    def _append(self, run: str, text: str) -> None:
        if run in self._unsaved:
            return
        try:
            with self.path(run).open("ab") as file:
                file.write(text.encode())
        except OSError as error:
            self._remove(run)  # Half a file would pass for the whole.
            self._unsaved[run] = Excerpt("", "", "")
            self._on_disk_error(error)

    def _save_image(self, stem: str, encoded: str) -> Block | None:
        try:
            header = pictures.examine(data := base64.b64decode(encoded))
        except Exception:  # Pillow raises many kinds of error on a bad file.
            return None
        try:
            (path := self._folder / f"{stem}.{header.format}").unlink(missing_ok=True)
            path.write_bytes(data)
        except OSError as error:
            self._on_disk_error(error)
            return None
        return _as_block(path.name, header)

    def _image_base64(self, name: str) -> str | None:
        try:
            png = pictures.scaled_png((self._folder / Path(name).name).read_bytes())
        except Exception:  # The file is gone, or damaged in a way that only decoding shows.
            return None
        return base64.b64encode(png).decode()


def _chart_file(run: str, number: int) -> str:
    return f"{run}.chart-{number}.png"


def _as_block(file: str, header: pictures.Header) -> Block:
    return {"type": "image", "file": file, "width": header.width, "height": header.height}
