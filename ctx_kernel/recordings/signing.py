"""Tell the recordings that this user made or approved from code that came from elsewhere.

A signature holds for one project, because the same code does other things among other files.
"""

import hmac
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.journal.key import user_key
from ctx_kernel.recordings.recording import Recording, signed_content

_MOST_SIGNATURES = 20
_approved: set[Path] = set()  # These hold for this kernel, even if they cannot be saved.


def signed(recording: Recording, project: Path) -> Recording:
    ours = _signature(recording, project)
    others = [signature for signature in recording.signatures if signature != ours]
    return replace(recording, signatures=[*others, ours][-_MOST_SIGNATURES:])


def is_signed(recording: Recording, project: Path) -> bool:
    return _signature(recording, project) in recording.signatures


def approve(code: str, project: Path) -> None:
    """Approve code that has no place for a signature, such as a definition in project memory."""
    _approved.add(mark := _mark(code, project))
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def is_approved(code: str, project: Path) -> bool:
    return (mark := _mark(code, project)) in _approved or mark.exists()


def _mark(code: str, project: Path) -> Path:
    name = hmac.new(user_key(), json.dumps([str(project), code]).encode(), "sha256").hexdigest()
    return Path(jupyter_data_dir(), "ctx-kernel", "approved", name)


def _signature(recording: Recording, project: Path) -> str:
    content = [str(project), signed_content(recording)]
    return hmac.new(user_key(), json.dumps(content, sort_keys=True).encode(), "sha256").hexdigest()
