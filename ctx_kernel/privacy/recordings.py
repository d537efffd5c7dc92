"""Take the quotations of a private cell out of a recording."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ctx_kernel.journal.texts import strings
from ctx_kernel.privacy.quotations import Redaction
from ctx_kernel.recordings.recording import Step, trusted
from ctx_kernel.recordings.signing import is_signed, signed


def redacted(project: Path, written: dict[str, Any], redaction: Redaction) -> dict[str, Any]:
    """Mask a recording. Drop it if a step quotes the cell, since masking would change the code."""

    def step_of(step: Step) -> Step:
        result = replace(step.result, excerpt=redaction.text(step.result.excerpt))
        return replace(step, said=redaction.text(step.said), result=result)

    old = trusted(written)
    for step in old.steps:
        if strings(step.input, redaction.code if step.code else redaction.text) != step.input:
            return {}
    new = replace(
        old,
        answer=redaction.text(old.answer),
        proposal=redaction.code(old.proposal),
        steps=list(map(step_of, old.steps)),
    )
    return asdict(signed(new, project) if new != old and is_signed(old, project) else new)
