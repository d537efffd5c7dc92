"""Keep the conversation inside its budget by climbing the ladder, cheapest rung first."""

import time
from contextlib import suppress
from dataclasses import replace

from ctx_kernel.agent import rules
from ctx_kernel.agent.economy import LEAST_FREED, Economy
from ctx_kernel.agent.notes import NoteTaker
from ctx_kernel.agent.summary import summarise
from ctx_kernel.context import clear, notes, policy, restore, summary, surprises, wording
from ctx_kernel.context.items import UserMessage
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.failures import ImageRejected, Overflow, StaleThinking, ToolsUnsupported
from ctx_kernel.model.protocol import Listener, Reply
from ctx_kernel.model.side_jobs import Job
from ctx_kernel.privacy.gate import Outdated
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import ToolContext

# Its input is the view, which the budget bounds.
SUMMARY = Job("compact", "The summary", "old steps are dropped from view when notes will not do")


class _Summarising(Listener):
    def __init__(self, user: User) -> None:
        self._user, self._words = user, 0

    def reading(self, done: int, tokens: int) -> None:
        self._user.show_status(f"Summarising… read {done:,} of {tokens:,} tokens")

    def text(self, delta: str) -> None:
        before, self._words = self._words, self._words + delta.count(" ")
        if before // 25 != self._words // 25:
            self._user.show_status(f"Summarising… {self._words} words")


class Window:
    def __init__(
        self, context: ToolContext, connection: Connection, notes: NoteTaker | None
    ) -> None:
        self.context, self.session, self.user = context, context.session, context.user
        self.connection, self.note_taker = connection, notes
        self._warned_of_truncation = False
        self._adapted: r.Profile | None = None  # It is recorded after the reply that called for it.

    def make_room(self) -> None:
        session = self.session
        if self._adapted and self._adapted != session.view.profile:
            session.record(self._adapted)
        self._adapted = None
        self._economise()
        if clearing := policy.routine_clearing(session.view, session.meter, time.time()):
            session.rewrite(self.user, clearing)
        self.compact_if_full()
        if reminder := clear.reminder(session.view):
            session.record(r.Notice("cleared", reminder))

    def compact_if_full(self) -> None:
        if self.session.size() > (threshold := self.session.sizes.threshold):
            self._shrink(threshold, urgent=False)

    def take_notes(self, turn_ended: bool) -> None:
        if self.note_taker and self.session.view.keeps_history:
            self.note_taker.update_if_due(self.connection, turn_ended)

    def measure(self, reply: Reply) -> None:
        session = self.session
        view, meter, reported = session.view, session.meter, reply.usage.context_tokens
        if not reported:
            return
        in_clearing = surprises.in_clearing(view, meter, reply.server_cleared)
        if surprise := in_clearing or surprises.in_caching(view, session.records):
            self._adapted = self.connection.adapt(view.profile, surprise)
        # A server that bills for its cache is Anthropic's, which refuses rather than truncates.
        trusted = reply.usage.cache_write_tokens
        if trusted or not policy.looks_truncated(view, meter, reported, reply.server_cleared):
            if (newly := reply.server_cleared - view.server_cleared) > 0:
                what = f"The server cleared {wording.counted(newly, 'old output')} from view"
                self.user.tell(wording.announcement(what, session.size(), reported))
            session.record(meter.measure(view, reported, reply.server_cleared))
        elif not self._warned_of_truncation:
            self._warned_of_truncation = True
            self.user.tell(
                f"Warning: about {session.size():,} tokens were sent, but the server read only "
                f"{reported:,}. It seems to drop the rest in silence. Enlarge its window, or set "
                "budget_tokens to that window."
            )

    def repair(self, failure: CtxError) -> None:
        """Remove the cause of a rejected request, or raise the failure if that is impossible."""
        if isinstance(failure, Overflow):
            return self._recover(failure)
        if isinstance(failure, ToolsUnsupported) and self.may_lack_tools(refused=True):
            return self.use_code_blocks("The server takes no tools")
        view = self.session.view
        change: r.Rewrite | None = None
        if isinstance(failure, ImageRejected):
            # The new images are the likely culprits, since the others have been accepted before.
            unread = clear.unread(view)
            new = [block for x in view.results() if x.call in unread for block in x.content]
            if files := _image_files(new) or _image_files(list(view.content())):
                change = r.ImagesDropped(files)
        elif isinstance(failure, StaleThinking) and any(reply.thinks for reply in view.replies()):
            change = r.ThinkingDropped()
        if change is None:
            raise failure
        self.session.rewrite(self.user, change)
        return None

    def may_lack_tools(self, refused: bool = False) -> bool:
        return self.connection.may_lack_tools(self.session.view.profile, refused)

    def use_code_blocks(self, reason: str) -> None:
        session = self.session
        session.configure(self.connection.learn(session.view.profile, calls_tools=False), [], [])
        self.user.tell(
            f"{reason}, so it works through code blocks from here on. To decide that yourself, "
            "set calls_tools in model_profiles."
        )

    def read_prompts(self) -> None:
        """Read the prompts for rules before a compaction, so that old prompts need no room."""
        self.user.show_status("Reading your prompts for standing instructions…")
        with suppress(Outdated):
            rules.read_prompts(self.session, self.connection, self.user.tell)

    def from_notes(self) -> r.Compacted | None:
        return notes.compaction(self.session.view, self.session.meter, self.context.variables())

    def from_summary(self, focus: str = "", reuse_cache: bool = True) -> r.Compacted:
        self.user.show_status("Summarising…")
        text = summarise(self.session, self.connection, focus, reuse_cache, _Summarising(self.user))
        view, meter = self.session.view, self.session.meter
        return summary.compaction(view, meter, text, self.context.variables())

    def _economise(self) -> None:
        """Do what is not needed for room yet, but is expected to lower the bill."""
        session, now = self.session, time.time()
        view, meter = session.view, session.meter
        is_new_turn = isinstance(last := view.items[-1], UserMessage) and last.topic == "prompt"
        is_large = session.size() > LEAST_FREED
        may_clear = is_large and not view.profile.clears
        if policy.cache_is_warm(view, now) and not (is_new_turn or may_clear):
            return
        if not (economy := Economy.of(session, self.connection, self.context.settings)):
            return
        if view.profile.hour_cache and (life := economy.cache_life()) != view.chosen_life:
            session.record(r.CacheLife(life))
        # Notes stand in for finished work, so a compaction waits for a prompt.
        compaction = self._early_compaction() if is_new_turn and is_large else None
        clearing = policy.old_outputs(view, meter) if may_clear else None
        for change in filter(None, [compaction, clearing]):
            if economy.pays(view, meter, change):
                session.rewrite(self.user, change, " to lower the bill")
                return

    def _early_compaction(self) -> r.Compacted | None:
        """Compact from notes, and clear old outputs in the tail, which is cached anew anyway."""
        view, meter = self.session.view, self.session.meter
        compaction = notes.compaction(view, meter, self.context.variables(), early=True)
        if not compaction or wording.losses(compaction):
            return None
        trial = view.after(compaction)
        clearing = policy.old_outputs(trial, meter)
        freed = meter.size(trial) - meter.size(trial.after(clearing)) if clearing else 0
        if clearing and freed >= self.session.sizes.cold_batch:
            return replace(compaction, cleared=clearing.calls)
        return compaction

    def _recover(self, overflow: Overflow) -> None:
        session = self.session
        view = session.view
        if overflow.tokens and overflow.tokens > session.size():
            session.record(session.meter.measure(view, overflow.tokens, view.server_cleared))
        if overflow.window and overflow.window < view.profile.window:
            session.record(self.connection.learn(view.profile, window=overflow.window))
            self.user.tell(f"The model's window turns out to be {overflow.window:,} tokens.")
            if session.size() <= session.sizes.threshold:
                return  # Only the room that was asked for the reply did not fit.
        before = session.size()
        self._shrink(min(session.sizes.threshold, before * 4 // 5), urgent=True)
        if session.size() >= before:
            raise CtxError(
                f"{overflow}\nNothing more can be dropped. Use a model with a larger window."
            )

    def _shrink(self, limit: int, urgent: bool) -> None:
        """Shrink the view to `limit`. `urgent` means that the server has refused it as it is."""
        session = self.session
        clearing = policy.full_clearing(session.view)
        if clearing.calls and self._apply_if_enough(clearing, limit):
            return
        if not session.view.keeps_history:  # A small model takes minutes over a poor summary.
            self._drop_oldest(limit)
            return
        if restore.unread_outgrow_share(session.view, session.meter):
            self.read_prompts()
        if self._apply_if_enough(self.from_notes(), limit) or (
            not self.connection.server.embedded  # There, notes wait for the turn to end.
            and self.note_taker
            and self.note_taker.wait()
            and self._apply_if_enough(self.from_notes(), limit)
        ):
            if not SUMMARY.has_stopped(session):
                SUMMARY.reset(session)
            return
        with suppress(Outdated):
            if SUMMARY.run(session, lambda: self._summarise(limit, urgent), self.user.tell):
                return
        room = session.view.profile.budget - session.sizes.output_reserve
        if session.size() > room or urgent or SUMMARY.has_stopped(session):
            self._drop_oldest(limit)

    def _summarise(self, limit: int, urgent: bool) -> bool:
        if not self._apply_if_enough(self.from_summary(reuse_cache=not urgent), limit):
            raise CtxError("it freed too little.")
        return True

    def _drop_oldest(self, limit: int) -> None:
        session = self.session
        for run in policy.pins_without_room(session.view, session.meter):
            session.record(r.Unpinned(run))
            self.user.tell(f"Unpinned {run}: there is no longer room for it.")
        dropped = summary.fallback(session.view, session.meter, limit, self.context.variables())
        if session.meter.size(session.view.after(dropped)) < session.size():
            session.rewrite(self.user, dropped)

    def _apply_if_enough(self, change: r.Rewrite | None, limit: int) -> bool:
        session = self.session
        if not (change and policy.frees_enough(session.view, session.meter, change, limit)):
            return False
        session.rewrite(self.user, change)
        return True


def _image_files(blocks: list[r.Block]) -> list[str]:
    return [block["file"] for block in blocks if block["type"] == "image"]
