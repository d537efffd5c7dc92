"""The user's own key, which signs recordings and salts the digests of files."""

import os
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from jupyter_core.paths import jupyter_data_dir

_KEY_BYTES = 32


def user_key() -> bytes:
    """Return the user's key, kept outside every project. If it cannot be saved, make one anew."""
    return _key_in(jupyter_data_dir())


@cache
def _key_in(folder: str) -> bytes:
    path = Path(folder, "ctx-kernel", "signing-key")
    key = secrets.token_bytes(_KEY_BYTES)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(path.with_suffix(".lock")),
            open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
        ):
            file.seek(0)
            if len(kept := file.read()) == _KEY_BYTES:
                return kept
            file.truncate(0)
            file.write(key)
    return key
