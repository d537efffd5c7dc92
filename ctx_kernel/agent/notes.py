"""Have the side model keep the session notes and the standing instructions, in the background."""

from concurrent.futures import Future, wait
from functools import partial

from ctx_kernel.agent import rules
from ctx_kernel.context import flat, notes, rewinding
from ctx_kernel.context.items import text_of
from ctx_kernel.context.request import plain_request
from ctx_kernel.errors import CtxError
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.limits import MOST_SIDE_INPUT_TOKENS
from ctx_kernel.model.protocol import Stop
from ctx_kernel.model.worker import Worker
from ctx_kernel.prompts import prompt
from ctx_kernel.session.session import Session

_RESULT_CHARS = 1000  # Notes hold findings. The outputs themselves stay on disk.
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
            self._worker.submit("Reading for standing instructions", read)
            self._job = self._worker.submit("Taking notes", lambda: self._update(connection, end))

    def wait(self) -> bool:
        """Wait for notes under way, which cost less than a summary. Say whether they came."""
        if self._job is None or self._job.done():
            return False
        return bool(wait([self._job], _PATIENCE_SECONDS).done)

    def _update(self, connection: Connection, end: int) -> None:
        session = self.session
        with session.lock:
            view, records = session.view, session.records
            standing = list(rewinding.in_effect(records))
        side = connection.side_profile(view.profile)
        section_tokens = min(notes.section_tokens(view), side.max_output // len(notes.SECTIONS))
        system = prompt("notes").format(words=min(400, section_tokens // 2))
        so_far = f"<notes>\n{notes.as_text(view.notes.sections) or 'None yet.'}\n</notes>\n"
        reply_tokens = min(session.sizes.summary + 200, side.window // 4)
        room = min(MOST_SIDE_INPUT_TOKENS, (side.window - reply_tokens) * 4 // 5)
        room -= session.meter.text(view, system + so_far)

        events: list[str] = []
        through = view.notes.through
        while through < end and room > 0:
            text = flat.record_as_text(
                standing[through], min(_RESULT_CHARS, session.sizes.inline_chars)
            )
            if (size := session.meter.text(view, text)) > room and any(events):
                break
            events.append(session.meter.cut(view, text, room))
            room, through = room - size, through + 1

        material = f"{so_far}\n<since>\n{''.join(events)}</since>"
        reply = connection.ask(
            session, plain_request(side, system, material, reply_tokens), "notes", attempts=2
        )
        changes = notes.sections_of(text_of(reply.blocks))
        if reply.stop is not Stop.FINISHED or not changes:
            raise CtxError("The side model's reply was not a complete set of notes.")
        with session.lock:
            if session.records is records:  # Otherwise the user has erased something meanwhile.
                session.record(notes.updated(session.view, session.meter, changes, through))
                session.save_file(session.folder.notes.name, session.view.notes.text + "\n")
