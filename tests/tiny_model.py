"""A real model small enough for tests: SmolLM2-135M-Instruct as a GGUF.

`python -m tests.tiny_model` prints its path, downloading and converting it the first time.
"""

import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import FileLock

from tests.conversion import convert

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The model's own chat template leaves tools out of the prompt.
TEMPLATE = Path(__file__).with_suffix(".jinja")


def cached():
    folder = Path.home() / ".cache" / "ctx-kernel"
    folder.mkdir(parents=True, exist_ok=True)
    # The template is inside the file, so a new template needs a new file.
    path = folder / f"smollm2-135m-{zlib.crc32(TEMPLATE.read_bytes()):08x}.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                convert(REPO, Path(scratch) / path.name, "Q8_0", TEMPLATE).replace(path)
    return path


@contextmanager
def on_one_core(pid=None):
    """For a process that starts the server, whose threads spin if other tests hold a core."""
    process = psutil.Process(pid)
    cores = process.cpu_affinity() if hasattr(process, "cpu_affinity") else []
    if cores:
        process.cpu_affinity(cores[-1:])
    try:
        yield
    finally:
        if cores:
            process.cpu_affinity(cores)


if __name__ == "__main__":
    print(cached())
