"""Tell the recordings that this user made or approved from code that came from elsewhere.

A signature holds for one project, because the same code does other things among other files.
"""

import hmac
import json
import os
import secrets
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from filelock import FileLock
from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.recordings.recording import Recording, signed_content

_KEY_BYTES = 32
_MOST_SIGNATURES = 20


def signed(recording: Recording, project: Path) -> Recording:
    ours = _signature(recording, project)
    others = [signature for signature in recording.signatures if signature != ours]
    return replace(recording, signatures=[*others, ours][-_MOST_SIGNATURES:])


def is_signed(recording: Recording, project: Path) -> bool:
    return _signature(recording, project) in recording.signatures


def _signature(recording: Recording, project: Path) -> str:
    content = [str(project), signed_content(recording)]
    return hmac.new(_key(), json.dumps(content, sort_keys=True).encode(), "sha256").hexdigest()


@cache
def _key() -> bytes:
    """Return the user's key, kept outside every project. If it cannot be saved, make one anew."""
    path = Path(jupyter_data_dir(), "ctx-kernel", "signing-key")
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
