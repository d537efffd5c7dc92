"""Count with tiktoken if its vocabulary is on disk. Only `ctx-kernel doctor` downloads it."""

import base64
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.context.tokens import rough_count
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.file import write_atomically

URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
_WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_SLICE_CHARS = 10_000  # tiktoken panics on a very long run of spaces


def on_disk() -> bytes | None:
    """Read the vocabulary from our copy, or else from tiktoken's own cache."""
    cache = os.environ.get("TIKTOKEN_CACHE_DIR") or Path(tempfile.gettempdir(), "data-gym-cache")
    for path in (_our_copy(), Path(cache, hashlib.sha1(URL.encode()).hexdigest())):
        if os.access(path, os.R_OK) and _is_genuine(data := path.read_bytes()):
            return data
    return None


def fetch() -> None:
    from urllib.request import urlopen

    try:
        with urlopen(URL, timeout=20) as response:
            data = response.read()
        if not _is_genuine(data):
            raise OSError("it is not the expected file")
        _our_copy().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_our_copy(), data)
    except OSError as error:
        raise CtxError(
            f"{URL} could not be fetched ({error}). Estimates work without it."
        ) from None


def counter() -> Callable[[str], int]:
    if (data := on_disk()) is None:
        return rough_count
    import tiktoken

    pairs = map(bytes.split, data.splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in pairs}
    encoding = tiktoken.Encoding("cl100k", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={})
    return lambda text: sum(
        len(encoding.encode_ordinary(text[start : start + _SLICE_CHARS]))
        for start in range(0, len(text), _SLICE_CHARS)
    )


def _our_copy() -> Path:
    return Path(jupyter_data_dir(), "ctx-kernel", "cl100k_base.tiktoken")


def _is_genuine(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == SHA256
