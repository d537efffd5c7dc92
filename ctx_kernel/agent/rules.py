"""Have the side model read the user's prompts, and keep the list of standing instructions.

This is a request of its own, apart from the notes. So no output is in it, and either job can fail
without the other.
"""

from collections.abc import Callable
from dataclasses import replace

from ctx_kernel.context import restore, rule_reading, wording
from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.protocol import Stop
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.session.session import Session

JOB = Job("rules", "Reading for standing instructions", "the list changes only by hand")
_MOST_PROMPTS = 25  # in one request
_MOST_PROMPT_TOKENS = 20_000


def read_prompts(session: Session, connection: Connection, tell: Callable[[str], None]) -> None:
    """Read all unread prompts for rules. If a request fails, what was found so far stays."""
    was_crowded = restore.rules_outgrow_share(session.view, session.meter)
    changes: list[r.RuleChange] = []
    try:
        JOB.run(session, lambda: _read(session, connection, changes), tell)
    finally:
        if changes:
            tell(wording.rule_news(changes))
        if not was_crowded and restore.rules_outgrow_share(session.view, session.meter):
            tell(wording.CROWDING)


def _read(session: Session, connection: Connection, made: list[r.RuleChange]) -> None:
    with session.lock:
        view, records = session.view, session.records
        last_turn = view.turn if view.outcome else view.turn - 1  # A running turn may be corrected.
        prompts = [each for each in rule_reading.unread(view) if each[0] <= last_turn]
        read_through = view.rules.read_through
    side = SideModel(session, connection, view.profile)
    room = min(_MOST_PROMPT_TOKENS, side.profile.window // 5)
    backlog = list(rule_reading.pieces(view, session.meter, prompts, room))
    while backlog:
        texts = [text for _, text in backlog[:_MOST_PROMPTS]]
        count = len(side.portion(JOB, texts, room))
        batch, backlog = backlog[:count], backlog[count:]
        material = rule_reading.material(session.view, session.meter, batch, 2 * room)
        # At most, the reply quotes all that it was shown.
        reply = side.ask(replace(JOB, reply_tokens=2 * side.size(material) + 200), material)
        with session.lock:
            rules = session.view.rules
            if session.records is not records or rules.read_through != read_through:
                return  # The user has erased something, or another thread has read these prompts.
            changes = rule_reading.changes_in(text_of(reply.blocks), rules, batch)
            if changes is None or reply.stop is not Stop.FINISHED:
                raise CtxError("The side model's reply was not a complete list of changes.")
            for change in changes:
                session.record(change)
            made += [
                x
                for x in changes
                if x in session.view.rules.added or isinstance(x, r.RuleWithdrawn)
            ]
            read_through = backlog[0][0] - 1 if backlog else batch[-1][0]
            session.record(r.PromptsRead(read_through))
