"""The standing instructions: one list, derived from the changes that the journal records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from ctx_kernel.context.definitions import usage
from ctx_kernel.context.items import notice
from ctx_kernel.context.phrases import places
from ctx_kernel.journal.records import (
    ERASED,
    Defined,
    RuleAdded,
    RuleChange,
    RuleRestored,
    RuleWithdrawn,
    Traced,
)

HEADING = (
    "The user's standing instructions, in their own words. Follow them. Where two conflict, or "
    "the user has said otherwise in a later turn, the later wins."
)
_STRUCK = "[an instruction that was withdrawn later]"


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
        first = {rule.number: rule for rule in reversed(self._wordings)}
        first |= {rule.number: rule for rule in self._wordings if isinstance(rule, Defined)}
        return sorted(first.values(), key=lambda rule: (rule.turn, rule.by_hand, rule.number))

    @cached_property
    def in_force(self) -> list[RuleAdded]:
        gone = {change.number for change in self._counted if isinstance(change, RuleWithdrawn)}
        return [rule for rule in self.added if rule.number not in gone]

    @cached_property
    def withdrawn(self) -> list[RuleAdded]:
        held = {rule.number for rule in self.in_force}
        return [rule for rule in self.added if rule.number not in held]

    @cached_property
    def definitions(self) -> dict[str, Defined]:
        return {rule.name: rule for rule in self.in_force if isinstance(rule, Defined)}

    def versions(self, name: str) -> list[Defined]:
        """List the records of a definition, oldest first."""
        return [x for x in self._wordings if isinstance(x, Defined) and x.name == name]

    def bound_by(self, trace: Traced) -> list[Defined]:
        """Return the version that a trace bound in the kernel, if it bound one."""
        stamps = trace.writes.items() if trace.is_definition else ()
        return [x for name, stamp in stamps for x in self.versions(name) if x.version in stamp][-1:]

    def history(self, name: str) -> list[str]:
        """List the versions that a definition has gone through, with "" for a withdrawal."""
        numbers, steps = {x.number for x in self.versions(name)}, list[str]()
        for change in self._standing if numbers else ():
            if change.number not in numbers:
                continue
            if isinstance(change, Defined) and change.text != ERASED:
                steps.append(change.version)
            elif steps and not isinstance(change, RuleAdded):
                last = next(filter(None, reversed(steps)))
                steps.append(last if isinstance(change, RuleRestored) else "")
        return [version for version, _ in groupby(steps)]

    @property
    def next_number(self) -> int:
        """A number is never given twice, so `rules drop 3` means the same in every Run All."""
        return 1 + max((change.number for change in self.changes), default=0)

    def listing(self) -> str:
        """List the rules for the model. The text is empty if there are none."""
        shown = [rule for rule in self.in_force if rule.number not in self.left_out]
        return notice("\n".join([HEADING, *lines(shown)])) if shown else ""

    def announcement(self, change: RuleChange) -> str:
        """Tell the model of a change that no prompt in its view shows."""
        rule = next((x for x in self.added if x.number == change.number), None)
        if not rule or (isinstance(change, RuleAdded) and change != rule):
            return ""
        if isinstance(change, Defined) and (earlier := self.versions(change.name)[:-1]):
            if change.reviewed and replace(change, reviewed=False) == earlier[-1]:
                return ""  # The user has only accepted it.
            return notice(f"This is the user's definition of {change.name} now: {worded(rule)}")
        if not isinstance(change, RuleWithdrawn):
            return notice(f"The user has added a standing instruction. Follow it: {worded(rule)}")
        gone = f" {rule.name} is no longer defined." if isinstance(rule, Defined) else ""
        return notice(
            f"The user has withdrawn this instruction. It no longer holds: {rule.text}{gone}"
        )

    def struck_from(self, text: str, turn: int = 0, mark: str = _STRUCK) -> str:
        """Strike the withdrawn rules out of a text, in every wording that is known.

        `turn` is when the text was written. What was said after a withdrawal stands. `mark` takes
        the rule's place, and may quote it as {}.
        """
        spans = [
            span
            for wording, last_turn in self._withdrawn_wordings
            if turn <= last_turn
            for span in places(wording, text)
        ]
        if not spans:
            return text
        held = [span for rule in self.in_force for span in places(rule.text, text)]
        parts, done = [], 0
        for start, end in sorted(spans):
            if not any(first <= start and end <= last for first, last in held):
                parts += [text[done:start], mark.format(text[start:end])] if start >= done else []
                done = max(done, end)
        return "".join([*parts, text[done:]])

    @cached_property
    def _withdrawn_wordings(self) -> list[tuple[str, int]]:
        """Pair each wording of a withdrawn rule with the last turn in which it held."""
        gone = (x for x in self._counted if isinstance(x, RuleWithdrawn))
        last = {x.number: x.turn if x.by_hand else x.turn - 1 for x in gone}
        found = [(x.text, max(x.turn, last[x.number])) for x in self._wordings if x.number in last]
        for now in self.definitions.values():  # A new version withdraws the words of the others.
            earlier = (x for x in self.versions(now.name) if x.version != now.version)
            found += [(x.text, max(x.turn, now.turn - (not now.by_hand))) for x in earlier]
        return found

    @cached_property
    def _wordings(self) -> list[RuleAdded]:
        """A rule that was repeated in other words has a record for each, under one number."""
        return [x for x in self._counted if isinstance(x, RuleAdded) and x.text != ERASED]

    @property
    def _standing(self) -> list[RuleChange]:
        return [x for x in self.changes if x.by_hand or x.turn not in self.without_turns]

    @property
    def _counted(self) -> list[RuleChange]:
        counted: list[RuleChange] = []
        for change in self._standing:
            is_defined = isinstance(change, Defined) and change.text != ERASED
            if is_defined or isinstance(change, RuleRestored):
                counted = [
                    x for x in counted if isinstance(x, RuleAdded) or x.number != change.number
                ]
            if not isinstance(change, RuleRestored):
                counted.append(change)
        return counted


def worded(rule: RuleAdded) -> str:
    return f"{rule.text} {usage(rule)}" if isinstance(rule, Defined) else rule.text


def lines(rules: Iterable[RuleAdded]) -> list[str]:
    def when(rule: RuleAdded) -> str:
        return f"before turn-{rule.turn + 1}" if rule.by_hand else f"turn-{rule.turn}"

    return [f"[{when(rule)}] {worded(rule)}" for rule in rules]
