"""Show the standing instructions, and add to them or drop from them by hand."""

from dataclasses import dataclass

from ctx_kernel.context import phrases, restore, rule_reading
from ctx_kernel.context.definitions import heading, meaning
from ctx_kernel.context.wording import CROWDING, counted, numbered
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session


@dataclass(frozen=True)
class ListedRule:
    number: int
    text: str
    origin: str
    name: str = ""  # The rest is for a definition.
    code: str = ""
    meaning: str = ""
    earlier: tuple[str, ...] = ()  # what its other versions meant, newest first
    reviewed: bool = True
    shared: bool = False


def listed(session: Session) -> list[ListedRule]:
    rules = session.view.rules

    def origin(rule: r.RuleAdded) -> str:
        source = "added by hand" if rule.by_hand else f"turn {rule.turn}"
        if isinstance(rule, r.Defined):
            if rule.by_hand and rule.said_in:
                source = f"turn {rule.said_in}"
            source = "from a recording" if rule.replayed and rule.by_hand else source
            source = "shared" if rule.shared else source
            source += "" if rule.reviewed else "; not reviewed"
        return f"{source}; out of the model's view" if rule.number in rules.left_out else source

    def row(rule: r.RuleAdded) -> ListedRule:
        words = rule.number, rule.text, origin(rule)
        if not isinstance(rule, r.Defined):
            return ListedRule(*words)
        others = (x for x in reversed(rules.versions(rule.name)) if x.version != rule.version)
        earlier = tuple(dict.fromkeys(map(meaning, others)))
        code = rule.name, rule.code, f"{heading(rule)}: {meaning(rule)}"
        return ListedRule(*words, *code, earlier, rule.reviewed, rule.shared)

    return list(map(row, rules.in_force))


def remarks(session: Session) -> list[str]:
    found = _crowding(session)
    if unread := rule_reading.unread(session.view):
        found.append(f"Not yet read for instructions: {counted(len(unread), 'prompt')} of yours.")
    return found


def add(session: Session, text: str, cell: str = "") -> str:
    """Add a rule from `cell`. A Run All must not bring back a rule that was withdrawn since."""
    text = session.mask(text.strip(), "typed")
    if not any(map(str.isalnum, text)):
        raise CtxError("A rule needs words, as in `%context rules add Report revenue in euros.`")
    if (tokens := session.meter.text(session.view, text)) > session.sizes.rules:
        raise CtxError(
            f"This rule is about {tokens:,} tokens, and the limit is {session.sizes.rules:,}. "
            "Put the bulk in a file, and name that in the rule."
        )
    with session.lock:
        rules = session.view.rules
        if held := rule_reading.same_as(text, rules.in_force):
            return f"That is rule {held.number} already."
        if old := rule_reading.same_as(text, (x for x in rules.withdrawn if x.cell == cell != "")):
            return (
                f"Not added: this was rule {old.number}, which has been withdrawn since. "
                "To bring it back, add it from a new cell."
            )
        session.record(r.RuleAdded(rules.next_number, session.view.turn, True, text, cell))
    return "\n".join([f"Added rule {rules.next_number}.", *_crowding(session)])


def drop(session: Session, number: int, may_be_foreign: bool = False) -> str:
    """Drop a rule, unless its number may come from the session of whoever saved the notebook."""
    with session.lock:
        rules = session.view.rules
        held = next((rule for rule in rules.in_force if rule.number == number), None)
        if not held and 0 < number < rules.next_number:
            return f"Rule {number} is gone already."
        if may_be_foreign:
            return (
                "Skipped, as the number may be from another session. Run the cell again to do it."
            )
        if not held:
            raise CtxError(f"There is no rule {number}. `%context rules` lists them.")
        plain = (rule for rule in rules.in_force if not isinstance(rule, r.Defined))
        same = [rule.number for rule in plain if rule_reading.same_as(held.text, [rule])]
        for each in same:
            session.record(r.RuleWithdrawn(each, session.view.turn, by_hand=True))
        alike = [
            rule.number
            for rule in session.view.rules.in_force
            if phrases.places(held.text, rule.text) or phrases.places(rule.text, held.text)
        ]
    remark = f" Its words are also in {numbered(alike)}, still on the list." if alike else ""
    return f"Dropped {numbered(same)}.{remark}"


def bring_back(session: Session, numbers: list[int]) -> str:
    """Undo a drop. Each rule keeps its origin, so erasing its prompt still erases it."""
    with session.lock:
        if not (back := [x.number for x in session.view.rules.withdrawn if x.number in numbers]):
            raise CtxError("Nothing to bring back: the rule is in force, or it has been erased.")
        for number in back:
            session.record(r.RuleRestored(number, session.view.turn, by_hand=True))
    return f"Brought back {numbered(back)}."


def _crowding(session: Session) -> list[str]:
    return [CROWDING] if restore.rules_outgrow_share(session.view, session.meter) else []
