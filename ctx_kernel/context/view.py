"""Fold a journal's records, one at a time, into the state of the conversation."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from ctx_kernel.context import rewinding, rewrites
from ctx_kernel.context.items import (
    SENT_BACK,
    AssistantMessage,
    Result,
    UserMessage,
    calls_in,
    text_blocks,
)
from ctx_kernel.context.state import State
from ctx_kernel.journal import records as r

SCRATCHPAD_FACTS = 50
# Every call starts with this result, so a request is valid wherever the journal ends.
_UNANSWERED = text_blocks(
    "No result: the turn was stopped before this call finished. It may have run in part or not "
    "at all, and it was not run again."
)


class View(State):
    @classmethod
    def of(cls, records: Sequence[r.Record]) -> "View":
        view = cls()
        takeovers = (n for n, x in enumerate(records) if isinstance(x, r.Profile) and x.calls_tools)
        view.history_needed_at = max(takeovers, default=0)
        for record in rewinding.in_effect(records):
            view.apply(record)
        return view

    def changes_the_past(self, record: r.Record) -> bool:
        takes_over = isinstance(record, r.Profile) and record.calls_tools and not self.keeps_history
        return takes_over or isinstance(record, r.Undone | r.Rewound)

    def after(self, rewrite: r.Rewrite) -> "View":
        """Return a copy of the view with the rewrite applied."""
        trial = copy(self)
        trial.apply(rewrite)
        return trial

    def swept(self) -> "View":
        """Return a copy without thinking, and with stubs for what the server has cleared."""
        return self.after(r.ThinkingDropped())

    def apply(self, record: r.Record) -> None:
        """Fold in one record. If it `changes_the_past`, the fold must then start anew."""
        if isinstance(record, r.Ran | r.Traced | r.Recorded):
            self.first_seen.setdefault(record.cell, len(self.traces))
        match record:
            case r.Profile():
                # Any field may change how the history is sent, or what the server clears of it.
                if self.profile.calls_tools and not record.calls_tools:
                    self.variables = None  # Only one list will stay in view, so it must be whole.
                self.profile = record
                rewrites.rewrite(self, r.ThinkingDropped())
            case r.SystemPrompt():
                before = self.instructions.system, self.tools_in_prompt()
                self.instructions = record
                if before != (record.system, self.tools_in_prompt()):
                    rewrites.rewrite(self, r.ThinkingDropped())
            case r.TurnStarted():
                rewrites.drop_drafts(self)
                self.turn += 1
                while self.untold_changes:
                    self._announce(self.untold_changes.pop(0))
                if not self.keeps_history:
                    rewrites.drop_history(self)
                self.outcome, self.turn_of_cell[record.cell] = "", self.turn
                if record.kernel_id != self.kernel_id:
                    self.kernel_id, self.variables = record.kernel_id, None
            case r.TurnEnded():
                self.outcome = record.outcome
            case r.Recorded() if record.recording and record.turn:
                self.answers[record.cell] = record
            case r.Recorded() if record.ask == self.answers.get(record.cell, record).ask:
                self.answers.pop(record.cell, None)
            case r.Prompted():
                self.prompts.append((self.turn, record.text))
                self.unshown = []
                self._say("prompt", text_blocks(record.text))
            case r.Notice():
                if record.topic == SENT_BACK and not self.drafts():
                    self.measured_before_drafts = self.measured
                self._say(record.topic, text_blocks(record.text), record.memories)
            case r.StateNotice():
                self.state_notices[record.topic] = record
                if record.text and not record.known:
                    self._say(record.topic, text_blocks(record.text))
            case r.VariablesNotice():
                known = (self.variables or {}) | record.changes
                self.variables = {name: about for name, about in known.items() if about}
                self._say("variables", text_blocks(record.text))
                if not self.keeps_history:
                    rewrites.restate(self)
            case r.Replied():
                self._add_reply(record)
            case r.Answered():
                self._answer(record)
            case r.Ran():
                self._add_run(record)
            case r.Traced():
                self.traces.append(record)
            case r.OutputsReplaced():
                waiting = {*self.unshown, *record.runs}
                self.unshown = [run for run in self.runs if run in waiting]
            case r.CellsDeleted():
                self.answers = {k: x for k, x in self.answers.items() if k not in record.cells}
                for cell in self.latest_run.keys() & record.cells:
                    self.outdated[self.latest_run.pop(cell)] = "its cell was deleted"
            case r.Pinned():
                self.pins[record.run] = record.content
                self.items.append(
                    UserMessage(self.position, self.turn, "pin", record.content, record.run)
                )
            case r.Unpinned():
                self.pins.pop(record.run, None)
            case r.Sent(source="agent" | "subagent" | "warm", task=""):
                self.last_sent_at, self.sent_life = record.at, self.cache_life
            case r.CacheLife():
                self.chosen_life = record.seconds
            case r.Measured():
                if record.server_cleared != self.server_cleared:
                    self.measured_before_drafts = None
                self.measured = (self.position, record.tokens)
                self.ratio, self.server_cleared = record.ratio, record.server_cleared
            case r.Noted():
                self.notes = record
            case r.RuleChange():
                self.rules = self.rules.after(record)
                if not self.keeps_history:
                    rewrites.drop_last_answer(self)
                    rewrites.restate(self)
                elif record.by_hand or isinstance(record, r.Defined):
                    self._announce(record)
                elif record.turn in dict(self.snipped_prompts):  # A request may be under way.
                    self.untold_changes.append(record)
            case r.PromptsRead():
                self.rules = replace(self.rules, read_through=record.turn)
            case r.ScratchpadEntry():
                others = [fact for fact in self.scratchpad if fact != record.fact]
                self.scratchpad = [*others, record.fact][-SCRATCHPAD_FACTS:]
                self.facts_of_turn.setdefault(self.turn, set()).add(record.fact)
            case r.Rewound():
                self._rewind(record)
            case r.Rewrite():
                rewrites.rewrite(self, record)
        self.position += 1

    def _say(
        self, topic: str, content: list[r.Block], memories: dict[str, str] | None = None
    ) -> None:
        said = UserMessage(self.position, self.turn, topic, content, memories=memories or {})
        self.items.append(said)

    def _announce(self, change: r.RuleChange) -> None:
        if news := self.rules.announcement(change):
            topic = "rule withdrawn" if isinstance(change, r.RuleWithdrawn) else "rule added"
            self._say(topic, text_blocks(news))

    def _add_reply(self, reply: r.Replied) -> None:
        results = [Result(c["id"], c["name"], _UNANSWERED, True) for c in calls_in(reply.blocks)]
        self.items.append(
            AssistantMessage(
                self.position,
                self.turn,
                reply.blocks,
                results,
                reply.thinking_tokens,
                reply.staged,
                reply.unchecked,
            )
        )

    def _answer(self, answer: r.Answered) -> None:
        def answered(result: Result) -> Result:
            if result.call != answer.call:
                return result
            outcome = answer.content, answer.is_error, answer.runs, answer.extent, answer.memories
            return Result(result.call, result.tool, *outcome)

        for index in reversed(range(len(self.items))):
            if isinstance(reply := self.items[index], AssistantMessage):
                self.items[index] = replace(reply, results=list(map(answered, reply.results)))
                break
        if answer.extent != "passages":  # The agent has run or read that cell itself.
            self.unshown = [run for run in self.unshown if run not in answer.runs]
        loaded = {block["tool_name"] for block in answer.content if "tool_name" in block}
        if loaded - self.loaded_tools and not self.profile.defers_tools:
            rewrites.rewrite(self, r.ThinkingDropped())  # The list of tools is about to change.
        self.loaded_tools |= loaded

    def _rewind(self, record: r.Rewound) -> None:
        rewrites.rewrite(self, record)
        self.outcome = "answered"
        self.rewound_turns |= set(range(record.first_turn, self.turn + 1))
        self.rules = replace(self.rules, without_turns=frozenset(self.rewound_turns))
        self.rewound_runs = dict.fromkeys(record.runs, len(self.traces)) | self.rewound_runs
        self.outdated |= dict.fromkeys(record.runs, "its turn was taken back")
        self.turn_of_cell = {x: n for x, n in self.turn_of_cell.items() if n < record.first_turn}
        self._say("rewind", text_blocks(record.text))

    def _add_run(self, run: r.Ran) -> None:
        self.runs[run.id] = run
        if run.origin in ("agent", "tool"):
            return
        self.unshown.append(run.id)
        if earlier := self.latest_run.get(run.slot):
            self.outdated[earlier] = f"{run.id} replaces it"
            # The model should hear of the last version that it saw.
            seen = self.replaces.get(earlier) if earlier in self.unshown else earlier
            if seen:
                self.replaces[run.id] = seen
        self.latest_run[run.slot] = run.id
        if run.origin == "user" and (draft := self.latest_run.pop(f"{run.cell} draft", None)):
            self.outdated[draft] = f"{run.id} replaces it"
