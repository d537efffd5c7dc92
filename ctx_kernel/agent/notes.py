"""Have the side model keep the session notes and the standing instructions, in the background."""

from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

from ctx_kernel.agent import rules
from ctx_kernel.context import notes, rewinding
from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.protocol import Stop
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.model.worker import Worker
from ctx_kernel.session.session import Session

_JOB = Job("notes", "Taking notes", "a compaction must wait for a summary")
_MOST_NEWS_TOKENS = 20_000  # for one request. A longer backlog takes several.
_PATIENCE_SECONDS = 20


class NoteTaker:
    def __init__(self, session: Session, worker: Worker) -> None:
        self.session, self._worker = session, worker
        self._asked_at = session.view.notes.through
        self._job: Future[None] | None = None

    def update_if_due(self, connection: Connection, turn_ended: bool) -> None:
        view = self.session.view
        busy = self._job and not self._job.done()
        if not busy and notes.are_due(view, self.session.meter, self._asked_at, turn_ended):
            self._asked_at = end = view.position
            read = partial(rules.read_prompts, self.session, connection, self._worker.news.put)
            self._worker.submit(rules.JOB.name, read)
            self._job = self._worker.submit(_JOB.name, lambda: self._catch_up(connection, end))

    def wait(self) -> bool:
        """Wait for notes under way, which cost less than a summary. Say whether they came."""
        if self._job is None or self._job.done():
            return False
        return bool(wait([self._job], _PATIENCE_SECONDS).done)

    def _catch_up(self, connection: Connection, end: int) -> None:
        update = partial(self._update, connection, end)
        while _JOB.run(self.session, update, self._worker.news.put):
            pass

    def _update(self, connection: Connection, end: int) -> bool:
        """Note the oldest part of the backlog. Return whether there is more to note."""
        session = self.session
        with session.lock:
            view, records = session.view, session.records
            standing = list(rewinding.in_effect(records))[:end]
        side = SideModel(session, connection, view.profile)
        job = replace(_JOB, reply_tokens=session.sizes.summary + 200)
        written = view.rules.struck_from(notes.as_text(view.notes.sections))
        so_far = f"<notes>\n{written or 'None yet.'}\n</notes>\n"
        if not (backlog := notes.backlog(view, session.meter, standing)):
            return False
        room = min(_MOST_NEWS_TOKENS, side.room(job) - side.size(so_far))
        events = side.portion(job, list(backlog.values()), room)
        if not any(events):
            raise CtxError(f"The notes leave {side.profile.model} no room to read more.")
        through = [*backlog, end][len(events)]

        per_section = side.profile.max_output // len(notes.SECTIONS)
        words = min(400, min(notes.section_tokens(view), per_section) // 2)
        since = view.rules.struck_from("".join(events))
        reply = side.ask(job, f"{so_far}\n<since>\n{since}</since>", words=words)
        changes = notes.sections_of(text_of(reply.blocks))
        if reply.stop is not Stop.FINISHED or not changes:
            raise CtxError("The side model's reply was not a complete set of notes.")
        with session.lock:
            if session.records is not records:  # The user has erased something meanwhile.
                return False
            session.record(notes.updated(session.view, session.meter, changes, through))
            session.save_file(session.folder.notes.name, session.view.notes.text + "\n")
        return through < end
