"""Prepare the note-taker's search for standing instructions, and read its reply as changes.

The note-taker is shown the rules and the user's prompts, and no output. Its reply only points at
words: a rule's text is always cut from a prompt.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import accumulate, pairwise

from ctx_kernel.context import restore
from ctx_kernel.context.phrases import CLAUSE_END, SENTENCE_END, normalised, places
from ctx_kernel.context.rules import Rules
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import ERASED, Defined, RuleAdded, RuleChange, RuleWithdrawn
from memdir.text import one_line

Prompt = tuple[int, str]  # the turn's number and the prompt's text

_VERDICT = re.compile(r"^\W*(?:(\d+)\W+)?(ADD|DROP|AGAIN|NONE)\b[*:]*(.*)$", re.MULTILINE)
_ALIKE = 0.8


def unread(view: View) -> list[Prompt]:
    read = view.rules.read_through
    prompts = sorted(view.prompts + view.snipped_prompts, key=lambda prompt: prompt[0])
    return [(turn, text) for turn, text in prompts if turn > read and text != ERASED]


def pieces(view: View, meter: Meter, prompts: list[Prompt], room: int) -> Iterator[Prompt]:
    """Split each prompt that is longer than `room` tokens, between sentences if it has any."""
    for turn, text in prompts:
        while text:
            piece = meter.cut(view, text, room)
            if piece != text and (ends := list(SENTENCE_END.finditer(piece))):
                piece = piece[: ends[-1].end()]
            yield turn, piece
            text = text[len(piece) :]


def material(view: View, meter: Meter, prompts: list[Prompt], list_tokens: int) -> str:
    """Put each rule and prompt on one line, so that no text can pass for a further message."""
    lines = (f"- {one_line(rule.text)}" for rule in _known_at(view.rules, prompts[0][0]))
    listed = restore.newest(view, meter, lines, list_tokens) or "(empty)"
    messages = [f"[{turn}] {one_line(text)}" for turn, text in prompts]
    return "\n".join(["List:", listed, "", "Messages:", *messages, "", "Reply:"])


def changes_in(reply: str, rules: Rules, prompts: list[Prompt]) -> list[RuleChange] | None:
    """Return the changes that a reply asks for, or None if it holds no verdict at all."""
    verdicts = [(int(turn or 0), verb, words) for turn, verb, words in _VERDICT.findall(reply)]
    if not verdicts:
        return None
    known = len(rules.changes)
    # A turn's withdrawals go first, so that none can hit the new rule that replaces the old.
    for turn, verb, words in sorted(verdicts, key=lambda x: (x[0], x[1] != "DROP")):
        change: RuleChange | None = None
        likeliest_first = sorted(prompts, key=lambda x: x[0] != turn)
        if verb == "ADD":
            change = _addition(rules, words, likeliest_first)
        elif verb == "AGAIN":
            change = _repetition(rules, words, likeliest_first)
        elif verb == "DROP" and turn in dict(prompts):
            change = _withdrawal(rules, words, turn)
        if change:
            rules = rules.after(change)
    return list(rules.changes[known:])


def same_as(text: str, rules: Iterable[RuleAdded]) -> RuleAdded | None:
    wanted = normalised(text)
    return next((rule for rule in rules if normalised(rule.text) == wanted), None)


def _known_at(rules: Rules, turn: int) -> list[RuleAdded]:
    """List the rules in force, and those that the user has dropped by hand since this turn."""
    dropped = {x.number for x in rules.changes if x.by_hand and x.turn >= turn}
    return [*rules.in_force, *(x for x in rules.withdrawn if x.number in dropped)]


def said(words: str, prompts: list[Prompt]) -> Prompt | None:
    """Find the prompt that has these words. Return its turn, and the words as it has them."""
    for find in (_quoted, _misquoted):
        for turn, prompt in prompts:
            if text := find(words, prompt):
                return turn, text
    return None


def _addition(rules: Rules, words: str, prompts: list[Prompt]) -> RuleAdded | None:
    if not (found := said(words, prompts)):
        return None
    turn, text = found
    known = _known_at(rules, turn)
    settled = [rule for rule in known if rule not in rules.in_force]
    settled += [x for x in rules.changes if isinstance(x, Defined) and x.said_in == turn]
    if same_as(text, known) or any(places(x.text, text) or places(text, x.text) for x in settled):
        return None
    return RuleAdded(rules.next_number, turn, text=text)


def _repetition(rules: Rules, words: str, prompts: list[Prompt]) -> RuleAdded | None:
    """Record a rule's other wording under its number, so that a withdrawal covers both."""
    listed, _, repeated = words.partition("=>")
    if not (found := said(repeated, prompts)):
        return None
    turn, text = found
    rule = same_as(listed, _known_at(rules, turn))
    return RuleAdded(rule.number, turn, text=text) if rule and not same_as(text, [rule]) else None


def _withdrawal(rules: Rules, words: str, turn: int) -> RuleWithdrawn | None:
    """Withdraw a rule only if the words leave no doubt which rule is meant.

    Code may rest on a definition, so that changes only where the user sees it.
    """
    older = [x for x in rules.in_force if (x.turn < turn if x.by_hand else x.turn <= turn)]
    older = [rule for rule in older if not isinstance(rule, Defined)]
    exact = same_as(words, older)
    meant = [exact] if exact else [x for x in older if normalised(words) in normalised(x.text)]
    return RuleWithdrawn(meant[0].number, turn) if len(meant) == 1 and normalised(words) else None


def _quoted(words: str, prompt: str) -> str:
    """Return the whole clauses that hold the words, so that a leading "never" is not cut off."""
    cuts = [0, *(end.end() for end in CLAUSE_END.finditer(prompt)), len(prompt)]
    clauses = [prompt[start:end] for start, end in pairwise(cuts)]
    wanted, bare = normalised(words), list(map(normalised, clauses))
    if not wanted or (found := "".join(bare).find(wanted)) < 0:
        return ""
    ends = list(accumulate(map(len, bare)))
    first, last = bisect_right(ends, found), bisect_left(ends, found + len(wanted))
    return "".join(clauses[first : last + 1]).strip().rstrip(",;，；")


def _misquoted(words: str, prompt: str) -> str:
    """Find the prompt's sentence that the model copied with a slip, or with a typo corrected."""
    sentences = {normalised(each): each.strip() for each in SENTENCE_END.split(prompt)}
    alike = get_close_matches(normalised(words), filter(None, sentences), 1, _ALIKE)
    return sentences[alike[0]] if alike else ""
