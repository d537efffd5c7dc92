"""The standing instructions: one list, derived from the changes that the journal records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ctx_kernel.context.items import notice
from ctx_kernel.journal.records import ERASED, RuleAdded, RuleChange, RuleWithdrawn

HEADING = (
    "The user's standing instructions, in their own words. Follow them. Where two conflict, or "
    "the user has said otherwise in a later turn, the later wins."
)


@dataclass(frozen=True)
class Rules:
    changes: tuple[RuleChange, ...] = ()
    read_through: int = 0  # The note-taker has read the prompts up to this turn.
    left_out: frozenset[int] = frozenset()  # the rules that the last compaction kept out of view
    without_turns: frozenset[int] = frozenset()  # rewound turns, whose changes do not count

    def after(self, change: RuleChange) -> "Rules":
        return replace(self, changes=(*self.changes, change))

    @cached_property
    def added(self) -> list[RuleAdded]:
        """List every rule that was added, oldest first, whether or not it still holds."""
        rules = (x for x in self._counted if isinstance(x, RuleAdded) and x.text != ERASED)
        return sorted(rules, key=lambda rule: (rule.turn, rule.by_hand))

    @cached_property
    def in_force(self) -> list[RuleAdded]:
        gone = {change.number for change in self._counted if isinstance(change, RuleWithdrawn)}
        return [rule for rule in self.added if rule.number not in gone]

    @cached_property
    def withdrawn(self) -> list[RuleAdded]:
        held = set(self.in_force)
        return [rule for rule in self.added if rule not in held]

    @property
    def next_number(self) -> int:
        """A number is never given twice, so `rules drop 3` means the same in every Run All."""
        return 1 + max((change.number for change in self.changes), default=0)

    def listing(self) -> str:
        """List the rules for the model. The text is empty if there are none."""
        shown = [rule for rule in self.in_force if rule.number not in self.left_out]
        return notice("\n".join([HEADING, *lines(shown)])) if shown else ""

    def announcement(self, change: RuleChange) -> str:
        """Tell the model of a change made by hand, since no prompt shows it."""
        if not (rule := next((x for x in self.added if x.number == change.number), None)):
            return ""
        if isinstance(change, RuleAdded):
            return notice(f"The user has added a standing instruction. Follow it: {rule.text}")
        return notice(f"The user has withdrawn this instruction. It no longer holds: {rule.text}")

    @property
    def _counted(self) -> list[RuleChange]:
        return [x for x in self.changes if x.by_hand or x.turn not in self.without_turns]


def lines(rules: Iterable[RuleAdded]) -> list[str]:
    def when(rule: RuleAdded) -> str:
        return f"before turn-{rule.turn + 1}" if rule.by_hand else f"turn-{rule.turn}"

    return [f"[{when(rule)}] {rule.text}" for rule in rules]
