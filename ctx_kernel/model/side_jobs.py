"""The limits that every side job works under: a bound on its input, and a breaker.

A side job is a request that the user did not ask for, such as taking notes. Declare it as a `Job`,
do its work through `Job.run`, and make its requests with a `SideModel`.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

from ctx_kernel.context.calling import style_of
from ctx_kernel.context.request import plain_request
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Profile, Source
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.failures import Overflow, Superseded
from ctx_kernel.model.protocol import Reply
from ctx_kernel.model.worker import Postponed
from ctx_kernel.privacy.gate import Outdated
from ctx_kernel.prompts import prompt
from ctx_kernel.session.session import Session

_T = TypeVar("_T")
_MOST_INPUT_TOKENS = 100_000  # Above this, the side model costs five times as much.


@dataclass
class _Breaker:
    failures: int = 0  # in a row
    stop_notice: str = ""  # This is set while the job is stopped.
    parts_sent: int = 0  # how many parts of its backlog the latest request held
    most_parts: int | None = None  # the limit on that for the next request


# The breakers are not in the journal, so a restart of the kernel starts every job again.
_BREAKERS: WeakKeyDictionary[Session, dict[Source, _Breaker]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Job:
    source: Source  # also the name of its prompt
    name: str  # such as "Taking notes"
    without_it: str  # what happens once it has stopped
    reply_tokens: int = 0
    attempts: int = 2  # at each request, while the server is busy
    most_failures: int = 3
    has_fallback: bool = False  # If so, the user hears only that it has stopped.

    def run(
        self, session: Session, work: Callable[[], _T], tell: Callable[[str], None]
    ) -> _T | None:
        """Do the work. Return None if it fails, or if the job has stopped after failing often."""
        breaker = _breaker(session, self)
        if breaker.stop_notice:
            return None
        try:
            result = work()
        except (Outdated, Postponed):  # These are no fault of the job's.
            raise
        except Superseded:  # The next turn starts the job anew, with the new provider.
            return None
        except Exception as error:
            breaker.failures += 1
            breaker.most_parts = max(1, breaker.parts_sent // 2)
            reason = str(error).partition("\n")[0].removesuffix(" Try again.") or repr(error)
            line = f"{self.name} failed: {reason.rstrip('.')}."
            if breaker.failures >= self.most_failures:
                stop = f"has stopped, so {self.without_it}. `%context retry` starts it again."
                breaker.stop_notice = f"{self.name} {stop}"
                tell(f"{line} It {stop}")
            elif not self.has_fallback:
                tell(line)
            return None
        self.reset(session)
        return result

    def has_stopped(self, session: Session) -> bool:
        return bool(_breaker(session, self).stop_notice)

    def reset(self, session: Session) -> None:
        _BREAKERS.get(session, {}).pop(self.source, None)


def stopped(session: Session) -> list[str]:
    """Return a sentence for the user on each job that has stopped."""
    breakers = list(_BREAKERS.get(session, {}).values())
    return [breaker.stop_notice for breaker in breakers if breaker.stop_notice]


def retry(session: Session) -> str:
    if not stopped(session):
        return "No background job has stopped."
    del _BREAKERS[session]
    return "The jobs that had stopped will run again when they are next due."


def _breaker(session: Session, job: Job) -> _Breaker:
    return _BREAKERS.setdefault(session, {}).setdefault(job.source, _Breaker())


@dataclass
class SideModel:
    session: Session
    connection: Connection
    main: Profile

    @cached_property
    def profile(self) -> Profile:
        return self.connection.side_profile(self.main)

    @property
    def is_small(self) -> bool:
        return style_of(self.main).is_for_small_models and self.profile == self.main

    def room(self, job: Job) -> int:
        """Return how many tokens the job's material may take. A fifth is kept for miscounting."""
        return self._bound(job) * 4 // 5 - self.size(prompt(job.source))

    def size(self, text: str) -> int:
        return self.session.meter.text(self.session.view, text)

    def cut(self, text: str, tokens: int) -> str:
        return self.session.meter.cut(self.session.view, text, tokens)

    def fitting(self, parts: list[str], tokens: int) -> list[str]:
        return self.session.meter.fitting(self.session.view, parts, tokens)

    def portion(self, job: Job, backlog: list[str], tokens: int) -> list[str]:
        """Take the first parts of a backlog for one request: at least one, cut if need be.

        After a failure it takes half as many as failed, however much has piled up since.
        """
        breaker = _breaker(self.session, job)
        parts = self.fitting(backlog[: breaker.most_parts], tokens)
        parts = parts or [self.cut(first, tokens) for first in backlog[:1]]
        breaker.parts_sent, breaker.most_parts = len(parts), None
        return parts

    def ask(self, job: Job, material: str, **blanks: object) -> Reply:
        """`blanks` fill in the job's prompt."""
        system = prompt(job.source).format(**blanks) if blanks else prompt(job.source)
        if self.size(system) + self.size(material) > self._bound(job):
            raise CtxError(f"There is more to read than {self.profile.model} has room for.")
        body = plain_request(self.profile, system, material, self._reply_tokens(job))
        try:
            return self.connection.ask(self.session, body, job.source, attempts=job.attempts)
        except Overflow as overflow:
            if overflow.window and self.profile.model != self.main.model:
                with suppress(CtxError):  # The next try reports a window that is too small.
                    self.connection.learn(self.profile, window=overflow.window)
            raise

    def _bound(self, job: Job) -> int:
        return min(_MOST_INPUT_TOKENS, self.profile.window - self._reply_tokens(job))

    def _reply_tokens(self, job: Job) -> int:
        return min(job.reply_tokens, self.profile.window // 4)
