"""Prepare the note-taker's search for standing instructions, and read its reply as changes.

The note-taker is shown the rules and the user's prompts, and no output. Its reply only points at
words: a rule's text is always cut from a prompt.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import accumulate, pairwise

from ctx_kernel.context import restore
from ctx_kernel.context.rules import Rules
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import ERASED, RuleAdded, RuleChange, RuleWithdrawn
from memdir.text import one_line

Prompt = tuple[int, str]  # the turn's number and the prompt's text

_VERDICT = re.compile(r"^\W*(?:(\d+)\W+)?(ADD|DROP|NONE)\b[*:]*(.*)$", re.MULTILINE)
_CLAUSE_END = re.compile(r"(?<=[.!?;,])\s+|(?<=[。！？；，])|\n")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_INCIDENTAL = re.compile(r"""[\s"'`“”„‘’«»「」*;:!?¡¿。、]|-(?!\d)|(?<!\d)[.,]|[.,](?!\d)""")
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
            if piece != text and (ends := list(_SENTENCE_END.finditer(piece))):
                piece = piece[: ends[-1].end()]
            yield turn, piece
            text = text[len(piece) :]


def material(view: View, meter: Meter, prompts: list[Prompt], list_tokens: int) -> str:
    """Put each rule and prompt on one line, so that no text can pass for a further message."""
    lines = (f"- {one_line(rule.text)}" for rule in view.rules.in_force)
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
        if verb == "ADD":
            change = _addition(rules, words, sorted(prompts, key=lambda x: x[0] != turn))
        elif verb == "DROP" and turn in dict(prompts):
            change = _withdrawal(rules, words, turn)
        if change:
            rules = rules.after(change)
    return list(rules.changes[known:])


def same_as(text: str, rules: Iterable[RuleAdded]) -> RuleAdded | None:
    wanted = _normalised(text)
    return next((rule for rule in rules if _normalised(rule.text) == wanted), None)


def _addition(rules: Rules, words: str, prompts: list[Prompt]) -> RuleAdded | None:
    for find in (_quoted, _misquoted):
        for turn, prompt in prompts:
            if text := find(words, prompt):
                # The user may have dropped the rule by hand since this prompt.
                dropped = {x.number for x in rules.changes if x.by_hand and x.turn >= turn}
                settled = [*rules.in_force, *(x for x in rules.added if x.number in dropped)]
                rule = RuleAdded(rules.next_number, turn, text=text)
                return None if same_as(text, settled) else rule
    return None


def _withdrawal(rules: Rules, words: str, turn: int) -> RuleWithdrawn | None:
    """Withdraw a rule only if the words leave no doubt which rule is meant."""
    older = [x for x in rules.in_force if (x.turn < turn if x.by_hand else x.turn <= turn)]
    exact = same_as(words, older)
    meant = [exact] if exact else [x for x in older if _normalised(words) in _normalised(x.text)]
    return RuleWithdrawn(meant[0].number, turn) if len(meant) == 1 and _normalised(words) else None


def _quoted(words: str, prompt: str) -> str:
    """Return the whole clauses that hold the words, so that a leading "never" is not cut off."""
    cuts = [0, *(end.end() for end in _CLAUSE_END.finditer(prompt)), len(prompt)]
    clauses = [prompt[start:end] for start, end in pairwise(cuts)]
    wanted, bare = _normalised(words), list(map(_normalised, clauses))
    if not wanted or (found := "".join(bare).find(wanted)) < 0:
        return ""
    ends = list(accumulate(map(len, bare)))
    first, last = bisect_right(ends, found), bisect_left(ends, found + len(wanted))
    return "".join(clauses[first : last + 1]).strip().rstrip(",;，；")


def _misquoted(words: str, prompt: str) -> str:
    """Find the prompt's sentence that the model copied with a slip, or with a typo corrected."""
    sentences = {_normalised(each): each.strip() for each in _SENTENCE_END.split(prompt)}
    alike = get_close_matches(_normalised(words), filter(None, sentences), 1, _ALIKE)
    return sentences[alike[0]] if alike else ""


def _normalised(text: str) -> str:
    """Remove what a copy may change: case, spacing, quotation marks and punctuation."""
    return _INCIDENTAL.sub("", unicodedata.normalize("NFKD", text).casefold())
