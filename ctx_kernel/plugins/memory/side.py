"""Ask the side model for JSON. It gets no tools: we check its reply and then act on it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ctx_kernel.context.calling import style_of
from ctx_kernel.context.items import text_of
from ctx_kernel.context.request import plain_request
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block, Profile, Source
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.limits import MOST_SIDE_INPUT_TOKENS
from ctx_kernel.model.protocol import Stop
from ctx_kernel.prompts import prompt
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.validation import conforms


class UnusableReply(CtxError):
    pass


@dataclass(frozen=True)
class Job:
    source: Source  # also the name of its prompt
    schema: Block
    reply_tokens: int
    attempts: int = 2


@dataclass
class SideModel:
    session: Session
    connection: Connection
    main: Profile

    @cached_property
    def _profile(self) -> Profile:
        return self.connection.side_profile(self.main)

    @property
    def is_small(self) -> bool:
        return style_of(self.main).is_for_small_models and self._profile == self.main

    def room(self, job: Job) -> int:
        """Return how many tokens the job's material may take."""
        free = (self._profile.window - self._reply_tokens(job)) * 4 // 5
        return min(MOST_SIDE_INPUT_TOKENS, free) - self.size(prompt(job.source))

    def size(self, text: str) -> int:
        return self.session.meter.text(self.session.view, text)

    def cut(self, text: str, tokens: int) -> str:
        return self.session.meter.cut(self.session.view, text, tokens)

    def fitting(self, parts: list[str], tokens: int) -> list[str]:
        """Return as many of the first parts as fit in `tokens`."""
        for count, part in enumerate(parts):
            if (tokens := tokens - self.size(part) - 1) < 0:
                return parts[:count]
        return parts

    def ask(self, job: Job, material: str) -> Any:
        body = plain_request(self._profile, prompt(job.source), material, self._reply_tokens(job))
        reply = self.connection.ask(self.session, body, job.source, attempts=job.attempts)
        answer = _json_in(text_of(reply.blocks))
        if reply.stop is not Stop.FINISHED or not conforms(answer, job.schema):
            raise UnusableReply(
                f"{self._profile.model} did not reply in the form asked for, so memory is "
                "unchanged. If it keeps happening, choose a stronger side_model."
            )
        return answer

    def _reply_tokens(self, job: Job) -> int:
        return min(job.reply_tokens, self._profile.window // 4)


def _json_in(text: str) -> Any:
    """Parse the JSON in a reply, which models often wrap in a fence or a sentence."""
    start = re.search(r"[\[{]", text)
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start.start())[0] if start else None
    except ValueError:
        return None
