"""The state of a conversation at one position of its journal. `View` folds records into it."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from ctx_kernel.context.calling import style_of
from ctx_kernel.context.calling.style import CallStyle
from ctx_kernel.context.items import SENT_BACK, AssistantMessage, Item, Result, UserMessage
from ctx_kernel.context.rules import Rules
from ctx_kernel.context.sizes import Sizes
from ctx_kernel.journal import records as r


class State:
    def __init__(self) -> None:
        self.position = 0
        self.items: list[Item] = []
        self.profile = r.Profile("", 200_000, 0)
        self.instructions = r.SystemPrompt("", [], [])

        self.turn = 0
        self.kernel_id = ""
        self.outcome = "answered"  # how the latest turn ended; empty while it runs
        self.turn_of_cell: dict[str, int] = {}
        self.prompts: list[tuple[int, str]] = []
        self.answers: dict[str, r.Recorded] = {}  # the latest of each cell
        self.snipped_prompts: list[tuple[int, str]] = []  # These are still read for rules.
        self.variables: dict[str, str] | None = None  # the variables as the model knows them
        self.loaded_tools: set[str] = set()
        self.unreferenced_tools: set[str] = set()  # loaded by a result that has left the view
        self.pins: dict[str, list[r.Block]] = {}
        self.state_notices: dict[str, r.StateNotice] = {}
        self.notes = r.Noted("", 0)
        self.summary = r.Noted("", 0)  # the latest summary that a model wrote
        self.rules = Rules()
        self.untold_changes: list[r.RuleChange] = []  # These came from snipped prompts.
        self.scratchpad: list[str] = []
        self.facts_of_turn: dict[int, set[str]] = {}  # what each turn put on the scratchpad

        self.runs: dict[str, r.Ran] = {}
        self.unshown: list[str] = []  # the user's runs since the last prompt
        self.latest_run: dict[str, str] = {}  # maps each `Ran.slot` to its latest run
        self.replaces: dict[str, str] = {}  # maps a re-run to the earlier run that the model saw
        self.outdated: dict[str, str] = {}  # maps each outdated run to the reason
        self.traces: list[r.Traced] = []
        self.first_seen: dict[str, int] = {}  # maps each cell to `len(traces)` at its first record
        self.lineages: dict[str, Any] = {}  # a cache of what `Lineage` found of earlier kernels
        self.rewound_turns: set[int] = set()
        self.rewound_runs: dict[str, int] = {}  # maps each run to `len(traces)` at its rewind

        self.measured: tuple[int, int] | None = None  # the position and size of the last report
        # This is `measured` as it was before the turn's first draft, while that is still valid.
        self.measured_before_drafts: tuple[int, int] | None = None
        self.ratio = 1.5  # Claude's tokens for each of ours, until the server reports a size
        self.server_cleared = 0
        self.last_sent_at = 0.0
        self.chosen_life = r.FIVE_MINUTES
        self.sent_life = r.FIVE_MINUTES  # what the latest request asked of the prompt cache
        self.undoable: list[int] = []
        self.compacted_at = 0  # the position of the latest compaction
        # A model that calls tools takes over here, and needs what a small model was spared.
        self.history_needed_at = 0

    @property
    def cache_life(self) -> int:
        has_choice = self.profile.caches and self.profile.hour_cache
        return self.chosen_life if has_choice else r.FIVE_MINUTES

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.profile.budget)

    @property
    def style(self) -> CallStyle:
        return style_of(self.profile)

    @property
    def keeps_history(self) -> bool:
        return not self.style.is_for_small_models or self.position < self.history_needed_at

    @property
    def server_clears(self) -> bool:
        """A server can clear only the results of tools that the request declares."""
        return self.profile.clears and bool(self.instructions.tools)

    def offers(self, tool: str) -> bool:
        return any(each["name"] == tool for each in self.instructions.tools)

    def tools_in_prompt(self) -> list[r.Block]:
        tools = self.instructions.tools
        return [t for t in tools if not t.get("defer_loading") or t["name"] in self.loaded_tools]

    def since(self, position: int) -> list[Item]:
        return self.items[bisect_left(self.items, position, key=lambda item: item.position) :]

    def replies(self) -> list[AssistantMessage]:
        return [item for item in self.items if isinstance(item, AssistantMessage)]

    def drafts(self) -> list[UserMessage]:
        return [x for x in self.items if isinstance(x, UserMessage) and x.topic == SENT_BACK]

    def results(self) -> Iterator[Result]:
        return (result for reply in self.replies() for result in reply.results)

    def parts(self) -> Iterator[UserMessage | Result]:
        """Yield every message and result on the user's side."""
        for item in self.items:
            yield from item.results if isinstance(item, AssistantMessage) else [item]

    def content(self) -> Iterator[r.Block]:
        return (block for part in self.parts() for block in part.content)

    def memories(self) -> set[tuple[str, str]]:
        """Return the id and version of each memory that is in view."""
        return {memory for part in self.parts() for memory in part.memories.items()}
