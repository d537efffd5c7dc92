"""Ask the side model for JSON. It gets no tools: we check its reply and then act on it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.model.protocol import Stop
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.workspace.validation import conforms


class UnusableReply(CtxError):
    pass


def ask_for_json(side: SideModel, job: Job, material: str, schema: Block) -> Any:
    reply = side.ask(job, material)
    answers = [value for value in _json_in(text_of(reply.blocks)) if conforms(value, schema)]
    if reply.stop is not Stop.FINISHED or not answers:
        raise UnusableReply(
            f"{side.profile.model} did not reply in the form asked for, so memory is "
            "unchanged. If it keeps happening, choose a stronger side_model."
        )
    return answers[-1]  # A model may write a draft, or quote the form, before its answer.


def _json_in(text: str) -> Iterator[Any]:
    """Parse the JSON values in a reply, which models often wrap in a fence or a sentence."""
    while start := re.search(r"[\[{]", text):
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            yield value
        except json.JSONDecodeError as error:  # A part of a broken value is not an answer.
            end = max(error.pos, start.end())
        text = text[end:]
