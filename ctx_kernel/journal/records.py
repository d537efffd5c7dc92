"""The kinds of record. A record's position, its index in the journal, is how others name it.

These are a stored format: a new field needs a default, and any other change needs a migration.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, dataclass_transform

from ctx_kernel.digest import digest
from ctx_kernel.journal.accesses import Access

Block = dict[str, Any]  # a content block of the Messages API
Origin = Literal["user", "agent", "tool", "saved", "markdown", "draft"]
# How much of a run a message holds. A repeat is one line that points to the run that it replaces.
Extent = Literal["whole", "preview", "repeat", "passages"]
Source = Literal[
    "agent",
    "subagent",
    "compact",
    "notes",
    "rules",
    "recall",
    "extract",
    "judge",
    "dream",
    "search",
    "tools",
    "warm",
    "outside",  # a result that an outside agent was given
]
ERASED = "[erased by the user]"
OUTPUT_HEADING = "\n--- output ---\n"  # between the source and the output in a run's text
FIVE_MINUTES, ONE_HOUR = 300, 3600  # how long a prompt cache can be kept, in seconds


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True)
class Record:
    TEXTS: ClassVar[tuple[str, ...]] = ()  # names the fields of free text, to mask and erase

    def __init_subclass__(cls) -> None:
        """Make every kind of record a frozen dataclass."""
        dataclass(frozen=True)(cls)


# What every request starts from.


class Profile(Record):
    """A model's limits and abilities."""

    model: str
    window: int
    max_output: int
    budget: int = 200_000
    vision: bool = False
    thinks: bool = False
    caches: bool = False
    clears: bool = False
    defers_tools: bool = False
    calls_tools: bool = True  # If False, the model works through code blocks.
    progress_updates: bool = False  # On request, its words between calls come as thinking.
    base_model: str = ""  # the Claude model behind the name, if any
    hour_cache: bool = True  # Its prompt cache, if it has one, can be kept for an hour.
    takes_grammar: bool = False  # Its server can hold a reply to a grammar.
    served_by: str = ""  # a digest of the server, so that no other gets its thinking
    is_outside: bool = False  # It stands for an outside agent, which keeps its own context.


class CacheLife(Record):
    """How long requests ask for the prompt cache to be kept, from here on."""

    seconds: int


class SystemPrompt(Record):
    system: str
    tools: list[Block]
    lasting_tools: list[str]  # the tools whose results are never cleared


# The conversation.


class TurnStarted(Record):
    cell: str
    kernel_id: str  # This changes at each restart.
    at: float


class Prompted(Record):
    TEXTS = ("text",)
    text: str


class Notice(Record):
    """Something that we, not the user, say to the model."""

    TEXTS = ("text",)
    topic: str
    text: str
    runs: list[str] = field(default_factory=list)  # the runs that it quotes
    memories: dict[str, str] = field(default_factory=dict)  # each quoted memory's version


class StateNotice(Record):
    """The current state of a topic, such as the memory index. The latest outlives rewrites."""

    TEXTS: ClassVar[tuple[str, ...]] = ("text",)
    topic: str
    text: str  # This is empty once there is nothing to say on the topic.
    known: bool = False  # The model wrote this itself, so it is told only after a rewrite.


class PlanNotice(StateNotice):
    TEXTS = ("text", "steps")
    steps: list[dict[str, str]] = field(default_factory=list)  # Each step has a text and a status.


class IndexNotice(StateNotice):
    """The index of project memory."""

    TEXTS = ("text", "lines")
    lines: list[str] = field(default_factory=list)


class SkillNotice(StateNotice):
    """A skill that the model has loaded."""


class OutlineNotice(StateNotice):
    """The notebook's outline. The model is told only what differs from the one before."""

    TEXTS = ("text", "lines")
    lines: list[str] = field(default_factory=list)
    quotes: list[str] = field(default_factory=list)  # the cells whose words it holds


class VariablesNotice(Record):
    TEXTS = ("text", "changes")
    text: str
    changes: dict[str, str | None]  # None means that the variable is gone.


class Replied(Record):
    TEXTS = ("blocks",)
    blocks: list[Block]
    thinking_tokens: int = 0
    staged: bool = False  # We wrote this reply, to present the user's cells as tool results.
    unchecked: bool = False  # This answer failed the checks, and ends in our warning.


class Discarded(Record):
    """A reply that was cut short or refused. It is kept, but never sent again."""

    TEXTS = ("blocks",)
    blocks: list[Block]
    reason: str


class Answered(Record):
    TEXTS = ("content", "changes")
    call: str
    content: list[Block]
    is_error: bool = False
    runs: list[str] = field(default_factory=list)  # the runs that it quotes
    extent: Extent = "whole"
    declined: bool = False  # The user did not let the call run.
    task: str = ""  # the sub-agent that the call launched
    memories: dict[str, str] = field(default_factory=dict)  # each quoted memory's version
    changes: str = ""  # the text of the block that says what became of the variables


class TurnPaused(Record):
    """An outside agent has its result. What follows is the user's work, until the turn resumes."""


class TurnResumed(Record):
    pass


class TurnEnded(Record):
    outcome: Literal["answered", "failed", "interrupted"]


class Recorded(Record):
    """What a cell can replay. Only the latest record for a cell and an `ask` counts."""

    cell: str
    ask: str  # a digest of its prompt and options
    id: str = ""
    recording: dict[str, Any] = field(default_factory=dict)  # empty if there is nothing to replay
    turn: int = 0  # 0 if it came from the saved notebook, so that the model has not heard of it
    runs: dict[str, str] = field(default_factory=dict)  # maps recorded run ids to this session's
    # Maps a step or a variable to the name of what has changed, or to "" if it went unchecked.
    mismatches: dict[str, str] = field(default_factory=dict)

    @property
    def step_runs(self) -> list[str]:
        """List the runs that the recording's steps made in this session."""
        steps = self.recording.get("steps", [])
        return [self.runs[step["run"]] for step in steps if step["run"] in self.runs]


class TakenBack(Record):
    """Bars a recording from replay, or lifts the bar. The newest counts, wherever it is kept."""

    TEXTS = ("outcome",)
    recording: str
    at: float
    undone: bool = False
    outcome: str = ""  # what the rewind said about the turn's changes; earlier versions kept none


# Executions. Their sources and outputs are in the output store.


class Ran(Record):
    TEXTS = ("gist", "defines", "error")
    id: str
    origin: Origin
    cell: str  # empty for the agent's own code
    kernel_id: str
    source_digest: str
    output_digest: str
    output_start: int  # the offset of the output in the run's text
    length: int
    gist: str
    failed: bool = False
    images: list[Block] = field(default_factory=list)  # Each holds its caption's output offset.
    binds: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)  # imports and signatures
    part: str = ""  # This is set if the cell has other runs that this run does not replace.
    error: str = ""  # the name of the exception that it raised
    charts: int = 0  # how many charts came with no picture, and are described in the text
    unseen: int = 0  # how many outputs only the user can see, such as widgets
    inspects: str = ""  # the variable that this run describes, if it is an inspection
    shows: list[str] = field(default_factory=list)  # what it read that was private at the time
    withheld: bool = False  # A placeholder stands for its output, which has not been allowed.

    @property
    def slot(self) -> str:
        """A new run replaces the previous run that has the same slot."""
        return f"{self.cell} {self.part}" if self.part else self.cell

    @property
    def erased(self) -> bool:
        return not self.output_digest

    def repeats(self, other: "Ran") -> bool:
        if self.withheld:  # All placeholders are alike.
            return self.id == other.id
        has_same_source = self.source_digest == other.source_digest
        return has_same_source and self.output_digest == other.output_digest


class Traced(Record):
    """What a run read and wrote in the notebook's kernel. A private cell has no `statements`."""

    TEXTS = ("statements", "lacks", "accesses")
    cell: str  # the cell that was running
    started: float  # when that cell began to run, which is the same for all its steps
    writes: dict[str, str]  # maps each variable to a salted digest of its value, or ""
    reads: list[str] = field(default_factory=list)
    only_adds: list[str] = field(default_factory=list)  # Only older journals fill this.
    statements: dict[str, str] = field(default_factory=dict)  # the code that wrote each variable
    run: str = ""  # empty for a private cell and for a sub-agent's step
    kernel_id: str = ""
    # Privacy follows these four. `sources` maps each variable to those that went into its value.
    sources: dict[str, list[str]] | None = None
    may_show: list[str] = field(default_factory=list)  # the sources of its output, beyond `reads`
    restored: list[str] = field(default_factory=list)  # variables that got an earlier value back
    private: bool = False  # whether its cell was private when it ran
    is_definition: bool = False  # We bound a definition, which holds for cells above and below.
    # A table or a dict has a digest for each column or key, by a salted label. "" is the rest.
    parts: dict[str, dict[str, str]] = field(default_factory=dict)
    uses_parts: dict[str, list[str]] = field(default_factory=dict)  # if it reads no other parts
    sets_parts: dict[str, list[str]] = field(default_factory=dict)
    in_place: list[str] = field(default_factory=list)  # the writes that changed an existing object
    may_change: list[str] = field(default_factory=list)  # With other inputs, it may write these.
    holds: list[str] = field(default_factory=list)  # the reads whose objects are in what it wrote
    aliased: list[str] = field(default_factory=list)  # the writes that share objects
    constants: list[str] = field(default_factory=list)  # the writes that rest on no input
    may_keep: list[str] = field(default_factory=list)  # read only as a branch may not bind them
    lacks: list[str] = field(default_factory=list)  # the undefined names of a run that failed
    code: str = ""  # a salted digest, unless it shows a variable and then changes it
    steps_in_cells: list[str] = field(default_factory=list)  # runs that no prompt will replay
    # These map the labels of sources to their versions, as source.py describes them.
    versions_read: dict[str, str] = field(default_factory=dict)
    versions_written: dict[str, str] = field(default_factory=dict)
    databases: dict[str, list[str]] = field(default_factory=dict)  # their files, before and after
    accesses: list[Access] = field(default_factory=list)  # in the order of their first times

    def __post_init__(self) -> None:
        self.accesses[:] = [Access(**x) if isinstance(x, dict) else x for x in self.accesses]


class OutputsReplaced(Record):
    """These runs have had their outputs allowed or withheld, so they are to be shown anew."""

    runs: list[str]


class CellsDeleted(Record):
    cells: list[str]


class NotebookRead(Record):
    """A tool has read this notebook, so its private cells concern the session too."""

    path: str


class Scrubbed(Record):
    """The records before this one hold no quotation of these versions of private cells."""

    versions: list[str]  # a digest of each version


class Pinned(Record):
    TEXTS = ("content",)
    run: str
    content: list[Block]
    extent: Extent = "whole"


class Unpinned(Record):
    run: str


# Requests and their cost.


class Sent(Record):
    source: Source
    model: str
    at: float
    stored: bool = False  # The body is on disk, because the fold cannot rebuild it.
    task: str = ""  # the sub-agent that sent the request, if this is a copy for the bill
    task_position: int = 0  # the position of the original record in that sub-agent's journal


class Billed(Record):
    sent: int
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost_usd: float | None  # None means that the model's prices are unknown.
    hour_write_tokens: int = 0  # the part of the cache write that is kept for an hour

    @property
    def context_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


class Measured(Record):
    """The size that the server reported for the view as it stood here."""

    tokens: int
    ratio: float  # the server's tokens for each one of ours
    server_cleared: int = 0  # how many results the server left out


# Sub-agents. Each has a journal of its own.


class Delegated(Record):
    """The state of a sub-agent's task. Only the latest record with its id counts."""

    TEXTS = ("text", "problem")
    id: str
    text: str
    kernel_id: str
    state: Literal["waiting", "running", "done", "failed", "cancelled", "lost"] = "waiting"
    background: bool = False
    isolation: str = ""
    cwd: str = ""
    variables: list[str] = field(default_factory=list)
    bring_back: list[str] = field(default_factory=list)
    commit: str = ""  # the commit from which its worktree started
    changes: Literal["", "pending", "applied", "discarded"] = ""  # the fate of its file edits
    steps: int = 0
    cost_usd: float = 0.0
    problem: str = ""  # why it failed
    run: str = ""  # the run that holds its steps, once the task has ended and been taken in
    cell: str = ""  # the cell that launched the task


# Notes.


class Noted(Record):
    TEXTS = ("text", "sections")
    text: str
    through: int  # The notes cover the records before this position.
    sections: dict[str, str] = field(default_factory=dict)  # maps each title to its text


class ScratchpadEntry(Record):
    TEXTS = ("fact",)
    fact: str


# Standing instructions.


class RuleChange(Record):
    number: int  # the rule's number
    turn: int  # the turn whose prompt caused the change, or the latest turn if it was by hand
    by_hand: bool = False  # The change was made with `%context rules` or the sidebar.


class RuleAdded(RuleChange):
    """A later record with the same number holds other words in which the user repeated it."""

    TEXTS: ClassVar[tuple[str, ...]] = ("text",)
    text: str = ""  # the user's own words
    cell: str = ""  # the cell that added the rule by hand


class Defined(RuleAdded):
    """A rule that has code. A later record with the same number is its next version."""

    TEXTS = ("text", "name", "code", "table")
    name: str = ""
    code: str = ""  # a formula over columns, a whole function, or an expression in SQL
    language: str = "python"
    table: str = ""  # the variable, or for SQL the table, that it was written for
    excludes: bool = False  # It names rows that every answer is to leave out.
    builds_on: list[str] = field(default_factory=list)  # the definitions that its code names
    reviewed: bool = False  # The user has accepted or written this code.
    said_in: int = 0  # the turn whose prompt has its words
    run: str = ""  # the run that showed its effect
    shared: bool = False  # This version came from project memory, or has gone there.
    replayed: bool = False  # It came from a recording.

    @property
    def version(self) -> str:
        return digest(f"{self.language} {self.excludes} {self.code}")[:12]


class RuleWithdrawn(RuleChange):
    pass


class RuleRestored(RuleChange):
    """The user has undone the rule's withdrawal."""


class PromptsRead(Record):
    turn: int  # The prompts up to this turn have been read for standing instructions.


# Project memory. The model hears of it through other records.


class Remembered(Record):
    how: Literal["recalled", "wrote"]
    memory: str  # the memory's id
    private: bool
    turn: int


class Extracted(Record):
    through: int  # The records before this position have been read for things to remember.


# Rewrites: the only records that change what is already in view.


class Rewrite(Record):
    pass


class ThinkingDropped(Rewrite):
    pass


class ImagesDropped(Rewrite):
    files: list[str]


class MemoriesChanged(Rewrite):
    """Takes earlier versions of the memory index, and of these memories, out of view."""

    memories: list[str]


class Cleared(Rewrite):
    calls: list[str]


class Snipped(Rewrite):
    first_turn: int
    last_turn: int
    keep_prompts: bool


class Compacted(Rewrite):
    TEXTS = ("text", "variables", "summary")
    method: Literal["notes", "summary", "fallback"]
    text: str  # This stands in for all that came before `keep_from`.
    keep_from: int
    variables: dict[str, str]
    summary: str = ""  # the part of the text that a model wrote for this compaction
    unread_dropped: int = 0  # how many prompts left the view before they were read for rules
    rules_left_out: list[int] = field(default_factory=list)  # rules in force but out of view
    cleared: list[str] = field(default_factory=list)  # the calls in the tail to clear as well


class Rewound(Rewrite):
    """Takes `first_turn` and all later turns out of the conversation."""

    TEXTS = ("text",)
    first_turn: int
    text: str  # what the model is told
    runs: list[str]  # the runs that those turns made, replays included


class Undone(Rewrite):
    rewrite: int


class Erased(Rewrite):
    """Takes the place of a record that the user erased, and marks when they did."""

    run: str  # the id of a run or a turn
