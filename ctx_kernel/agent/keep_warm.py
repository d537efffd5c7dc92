"""Renew the prompt cache during a pause, for as long as `keep_warm_minutes` allows."""

import threading
import time
from contextlib import suppress

from ctx_kernel.agent.economy import RENEW_EARLY_SECONDS
from ctx_kernel.context import policy
from ctx_kernel.context.bill import Bill
from ctx_kernel.context.request import Body, continued
from ctx_kernel.context.wording import counted
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model import limits
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.protocol import Reply
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.turn import Plugin, Turn

POLL_SECONDS = 5.0  # One long wait would not count the time that a laptop sleeps.


class KeepWarm(Plugin):
    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._pause: tuple[Session, int] | None = None  # the session, and where the pause began

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        self.close()
        (session, start), self._pause = self._pause or (turn.context.session, turn.start), None
        bill = Bill.of(renewals(session.records, start))
        if bill.requests:
            turn.context.user.tell(
                f"Kept the prompt cache warm with {counted(bill.requests, 'request')}: {bill.cost}."
            )

    def after_answer(self, turn: Turn) -> None:
        session = turn.context.session
        if turn.context.settings.keep_warm_minutes and session.view.profile.caches:
            self._stopped, self._pause = threading.Event(), (session, len(session.records))
            threading.Thread(
                target=_keep_warm,
                args=(turn, self._stopped, time.time()),
                name="ctx-kernel keep warm",
                daemon=True,
            ).start()

    def close(self) -> None:
        self._stopped.set()


def renew(session: Session, connection: Connection) -> Reply:
    """Send the loop's request again, with room for one token of reply."""
    with session.lock:
        body: Body = session.request() | {"max_tokens": 1}
    is_answered = body["messages"][-1]["role"] == "assistant"
    return connection.ask(
        session, continued(body, "Wait.") if is_answered else body, "warm", attempts=1
    )


def renewals(records: list[r.Record], start: int = 0) -> list[r.Billed]:
    return [
        record
        for record in records[start:]
        if isinstance(record, r.Billed)
        and isinstance(sent := records[record.sent], r.Sent)
        and sent.source == "warm"
    ]


def _keep_warm(turn: Turn, stopped: threading.Event, since: float) -> None:
    session, settings = turn.context.session, turn.context.settings
    number = session.view.turn
    with suppress(CtxError):  # The next prompt meets the same failure, and reports it.
        while not stopped.wait(POLL_SECONDS):
            view, now = session.view, time.time()
            if now - since > settings.keep_warm_minutes * 60 or view.turn != number:
                return
            if policy.cache_is_warm(view, now + RENEW_EARLY_SECONDS):
                continue
            turn.context.gate.catch_up()
            # After a rewrite or a lapse there is nothing to renew, and a request would pay in full.
            if not policy.cache_holds(session.view, now):
                return
            limits.check_cost(session.records[turn.start :], settings)
            reply = renew(session, turn.connection)
            if reply.usage.cache_read_tokens < reply.usage.context_tokens / 2:
                return
