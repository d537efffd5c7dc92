"""Tell whether one text repeats another's words. Nothing here knows what a word means."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from memdir.text import fold, sentences

Tokens = tuple[str, ...]

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # compared character by character
_TOKEN = re.compile(
    rf"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*|[{_UNSPACED}]|(?:[^\W\d{_UNSPACED}]|[\u0900-\u0dff])"
    rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0dff])*|[<>=≤≥≠+*/%$€£¥]|!="
)
_OPENING_CHARS = 1800
_SHORTEST_COPY = 3  # Fewer words are a label.


def tokens(text: str) -> Tokens:
    """Split into words, figures and signs, without case or punctuation."""
    return tuple(_TOKEN.findall(fold(text)))


def includes(text: str, other: str) -> bool:
    """Whether `text` has every sentence of `other`, but for case, punctuation and clause order."""
    own = sentences(text)
    return all(any(_same(a, b) or _same(b, a) for a in own) for b in sentences(other))


def is_inexact_copy(summary: str, text: str) -> bool:
    """Whether a summary follows one of the text's opening sentences closely, but not exactly."""
    said = tokens(summary)
    if len(said) < _SHORTEST_COPY:
        return False
    opening = _folded_opening(text)
    if sum(word in opening for word in said) * 2 < len(said):  # This spares most texts the rest.
        return False
    lines = [tokens(sentence) for sentence in sentences(text[:_OPENING_CHARS])]
    longer = (line for line in lines if len(line) != len(said) + 1)  # One more word may be a "not".
    if any(f" {' '.join(said)} " in f" {' '.join(line)} " for line in longer):
        return False
    foreign = set(said).difference(*lines)
    return any(_follows(said, line, foreign) for line in lines)


def _follows(said: Tokens, line: Tokens, foreign: set[str]) -> bool:
    """Whether `said` is the line with one word more or less, or with `foreign` words swapped in."""
    matcher = SequenceMatcher(None, said, line, autojunk=False)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    if len(said) + len(line) - 2 * shared == 1:
        return True
    is_as_long = len(line) <= len(said) + 2
    is_close = shared >= len(said) * (0.5 if is_as_long else 0.6)
    return (is_close and (is_as_long or len(said) > _SHORTEST_COPY)) and any(
        kind == "replace" and foreign.intersection(said[start:end])
        for kind, start, end, _, _ in matcher.get_opcodes()
    )


def _same(sentence: str, other: str) -> bool:
    """Whether they are equal, even if a clause that opens `sentence` comes later in `other`."""
    opening, _, rest = sentence.partition(", ")
    clause, remainder, theirs = tokens(opening), tokens(rest), tokens(other)
    return any(
        remainder[:at] + clause + remainder[at:] == theirs for at in range(len(remainder) + 1)
    )


@lru_cache(maxsize=4)  # a text is compared with its name, and then with its description
def _folded_opening(text: str) -> str:
    return fold(text[:_OPENING_CHARS])
