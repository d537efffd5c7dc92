"""The fold: records in, the state of the conversation out."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

from ctx_kernel.context import rewrites
from ctx_kernel.context.items import (
    AssistantMessage,
    Item,
    Result,
    UserMessage,
    calls_in,
    text_blocks,
)
from ctx_kernel.journal import records as r

SCRATCHPAD_FACTS = 50
# Every call is born with this result, so a request is valid wherever the journal ends.
_UNANSWERED = text_blocks(
    "No result: the turn was stopped before this call finished. It may have run in part or not "
    "at all, and it was not run again."
)


class View:
    def __init__(self) -> None:
        self.position = 0
        self.items: list[Item] = []
        self.profile = r.Profile("", 200_000, 0)
        self.instructions = r.SystemPrompt("", [], [])

        self.turn = 0
        self.kernel_id = ""
        self.outcome = "answered"  # of the latest turn; empty until it has one
        self.turn_of_cell: dict[str, int] = {}
        self.prompts: list[tuple[int, str]] = []
        self.variables: dict[str, str] | None = None  # as the model knows them
        self.loaded_tools: set[str] = set()
        self.unreferenced_tools: set[str] = set()  # loaded by a result that has left the view
        self.pins: dict[str, list[r.Block]] = {}
        self.briefs: dict[str, r.StateNotice] = {}
        self.notes = r.Noted("", 0)
        self.summary = r.Noted("", 0)  # the last that a model wrote
        self.scratchpad: list[str] = []
        self.facts_of_turn: dict[int, set[str]] = {}  # what each turn put on the scratchpad

        self.runs: dict[str, r.Ran] = {}
        self.unshown: list[str] = []  # the user's runs since the last prompt
        self.latest_run: dict[str, str] = {}  # by slot
        self.replaces: dict[str, str] = {}  # a re-run's id to the one before it
        self.outdated: dict[str, str] = {}  # a run's id to the reason

        self.measured: tuple[int, int] | None = None  # position and tokens
        self.ratio = 1.5  # Claude's tokenizer against ours, until the server reports
        self.server_cleared = 0
        self.last_sent_at = 0.0
        self.undoable: list[int] = []
        self.compacted_at = 0  # the position of the latest compaction

    @classmethod
    def of(cls, records: Sequence[r.Record]) -> "View":
        undone = {record.rewrite for record in records if isinstance(record, r.Undone)}
        view = cls()
        for position, record in enumerate(records):
            view.apply(r.ThinkingDropped() if position in undone else record)
        return view

    def after(self, rewrite: r.Rewrite) -> "View":
        """A trial: the view as it would be."""
        trial = copy(self)
        trial.apply(rewrite)
        return trial

    def swept(self) -> "View":
        """As any rewrite would leave it: stubs for what the server has cleared, and no thinking."""
        return self.after(r.ThinkingDropped())

    def tools_in_prompt(self) -> list[r.Block]:
        tools = self.instructions.tools
        return [t for t in tools if not t.get("defer_loading") or t["name"] in self.loaded_tools]

    def since(self, position: int) -> list[Item]:
        return self.items[bisect_left(self.items, position, key=lambda item: item.position) :]

    def results(self) -> Iterator[Result]:
        return (
            result
            for item in self.items
            if isinstance(item, AssistantMessage)
            for result in item.results
        )

    def parts(self) -> Iterator[UserMessage | Result]:
        """Everything on the user's side."""
        for item in self.items:
            yield from item.results if isinstance(item, AssistantMessage) else [item]

    def content(self) -> Iterator[r.Block]:
        return (block for part in self.parts() for block in part.content)

    def memories(self) -> set[tuple[str, str]]:
        """The id and version of each memory that is in view."""
        return {memory for part in self.parts() for memory in part.memories.items()}

    def apply(self, record: r.Record) -> None:
        """Fold in one record. `Undone` reaches back, so it takes effect only through `of`."""
        match record:
            case r.Profile():
                # Any field may change how the history is sent, or what the server clears of it.
                self.profile = record
                rewrites.rewrite(self, r.ThinkingDropped())
            case r.SystemPrompt():
                before = self.instructions.system, self.tools_in_prompt()
                self.instructions = record
                if before != (record.system, self.tools_in_prompt()):
                    rewrites.rewrite(self, r.ThinkingDropped())
            case r.TurnStarted():
                self.turn += 1
                self.outcome, self.turn_of_cell[record.cell] = "", self.turn
                if record.kernel_id != self.kernel_id:
                    self.kernel_id, self.variables = record.kernel_id, None
            case r.TurnEnded():
                self.outcome = record.outcome
            case r.Prompted():
                self.prompts.append((self.turn, record.text))
                self.unshown = []
                self._say("prompt", text_blocks(record.text))
            case r.Notice():
                self._say(record.topic, text_blocks(record.text), record.memories)
            case r.StateNotice():
                self.briefs[record.topic] = record
                if record.text and not record.known:
                    self._say(record.topic, text_blocks(record.text))
            case r.VariablesNotice():
                known = (self.variables or {}) | record.changes
                self.variables = {name: about for name, about in known.items() if about}
                self._say("variables", text_blocks(record.text))
            case r.Replied():
                self._add_reply(record)
            case r.Answered():
                self._answer(record)
            case r.Ran():
                self._add_run(record)
            case r.CellsDeleted():
                for cell in self.latest_run.keys() & record.cells:
                    self.outdated[self.latest_run.pop(cell)] = "its cell was deleted"
            case r.Pinned():
                self.pins[record.run] = record.content
                self.items.append(
                    UserMessage(self.position, self.turn, "pin", record.content, record.run)
                )
            case r.Unpinned():
                self.pins.pop(record.run, None)
            case r.Sent(source="agent" | "subagent", task=""):
                self.last_sent_at = record.at
            case r.Measured():
                self.measured = (self.position, record.tokens)
                self.ratio, self.server_cleared = record.ratio, record.server_cleared
            case r.Noted():
                self.notes = record
            case r.ScratchpadEntry():
                others = [fact for fact in self.scratchpad if fact != record.fact]
                self.scratchpad = [*others, record.fact][-SCRATCHPAD_FACTS:]
                self.facts_of_turn.setdefault(self.turn, set()).add(record.fact)
            case r.Rewrite():
                rewrites.rewrite(self, record)
        self.position += 1

    def _say(
        self, topic: str, content: list[r.Block], memories: dict[str, str] | None = None
    ) -> None:
        said = UserMessage(self.position, self.turn, topic, content, memories=memories or {})
        self.items.append(said)

    def _add_reply(self, reply: r.Replied) -> None:
        results = [Result(c["id"], c["name"], _UNANSWERED, True) for c in calls_in(reply.blocks)]
        self.items.append(
            AssistantMessage(
                self.position, self.turn, reply.blocks, results, reply.thinking_tokens, reply.staged
            )
        )

    def _answer(self, answer: r.Answered) -> None:
        for index in reversed(range(len(self.items))):
            if isinstance(reply := self.items[index], AssistantMessage):
                results = [
                    Result(
                        old.call,
                        old.tool,
                        answer.content,
                        answer.is_error,
                        answer.runs,
                        answer.extent,
                        answer.memories,
                    )
                    if old.call == answer.call
                    else old
                    for old in reply.results
                ]
                self.items[index] = replace(reply, results=results)
                break
        loaded = {block["tool_name"] for block in answer.content if "tool_name" in block}
        if loaded - self.loaded_tools and not self.profile.defers_tools:
            rewrites.rewrite(self, r.ThinkingDropped())  # the list of tools is about to change
        self.loaded_tools |= loaded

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
