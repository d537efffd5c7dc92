"""An image's place in an output is marked by a line such as `[image 1]`."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ctx_kernel.journal.records import Ran

_CAPTION = re.compile(r"\[image (\d+)\]\n")


def caption(number: int) -> str:
    return f"[image {number}]"


def with_image_offsets(run: Ran, path: Path) -> Ran:
    """Give each image of a run the offset of its caption in the run's text, which is at `path`."""
    if not run.images:
        return run
    # This offset stands in if the output was cleaned away.
    rest = 0 if run.gist.startswith(caption(1)) else run.length - run.output_start
    offsets: dict[int, int] = {}
    offset = 0
    with suppress(OSError), path.open(encoding="utf-8", errors="replace", newline="") as file:
        file.read(run.output_start)
        while len(offsets) < len(run.images) and (line := file.readline(1 << 20)):
            if (found := _CAPTION.fullmatch(line)) and int(found[1]) == len(offsets) + 1:
                offsets[len(offsets)] = offset
            offset += len(line)
    images = [image | {"offset": offsets.get(n, rest)} for n, image in enumerate(run.images)]
    return replace(run, images=images)
