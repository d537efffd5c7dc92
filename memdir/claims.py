"""Compare what two texts claim, by their words alone.

Texts that share nearly all their words may differ in the one that matters: a figure, a month, a
sign or a "not". So nothing here counts overlap as agreement.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from memdir.text import fold, sentences

Tokens = tuple[str, ...]

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # compared character by character
_FIGURE = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*")
_TOKEN = re.compile(
    rf"{_FIGURE.pattern}|[{_UNSPACED}]|(?:[^\W\d{_UNSPACED}]|[\u0900-\u0dff])"
    rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0dff])*|[<>=≤≥≠+*/%$€£¥]|!="
)
_RESPELT = {
    "n't": " not",
    "n’t": " not",
    "cannot": "can not",
    "exclud": "not includ",
    "%": " percent",
    "per cent": "percent",
}


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEGATIONS = _set(
    "not no never without nicht kein keine keinen nie ohne nunca sin pas jamais sans non não "
    "不 没 未"
)
_LINKS = _set("is are was were means equals = ist sind es son está están est sont é è 是 为")
_FILLERS = _set(
    "a an the all always do does be in on at of to for by as and our we it "
    "der die das im am el la los las le les en de ne"
)
_MONTHS = _set(
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec januar februar märz mai juni juli oktober "
    "dezember enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
    "diciembre janvier février mars avril juin juillet août septembre octobre novembre décembre"
)
_DAYS = _set("monday tuesday wednesday thursday friday saturday sunday")
_OPENING_CHARS, _OPENING_SENTENCES, _LONGEST_CLAIM = 600, 4, 20


def tokens(text: str) -> Tokens:
    """Words, figures and signs, without case or punctuation."""
    return tuple(_TOKEN.findall(_respelt(text)))


def keywords(text: str) -> Tokens:
    return _telling(tokens(text))


def includes(text: str, other: str) -> bool:
    """Whether `text` has every sentence of `other`, but for case, punctuation and clause order."""
    own = sentences(text)
    return all(any(_same(a, b) or _same(b, a) for a in own) for b in sentences(other))


def misquotes(summary: str, text: str) -> bool:
    """Whether a title or an index line reads like the text, but with something changed."""
    said, whole = tokens(summary), _respelt(text)
    telling = _telling(said)
    missing = {word for word in telling if not _occurs(word, whole)}
    # Only a sentence with enough of its words can be the one, and most texts have none.
    needed = 0 if any(map(_is_named_value, missing)) else max(1, len(telling) // 2)
    if len(telling) - len(missing) < needed:
        return False
    opening = sentences(text[: _OPENING_CHARS * 3])
    lines = [tokens(x) for x in opening if _shared(telling, x.casefold()) >= needed]
    if missing:
        return any(_swaps_value(said, x, missing) or _swaps(said, x, missing) for x in lines)
    flips = [flip for line in lines if (flip := _flips(said, line)) is not None]
    return bool(flips) and all(flips)


def disagree(text: str, other: str) -> bool:
    theirs = answers(other)
    return any(theirs.get(question, own) != own for question, own in answers(text).items())


@lru_cache(maxsize=10_000)
def answers(text: str) -> dict[str, str]:
    """The opening sentences as questions, each with one word left blank, and that word.

    Two texts disagree if they fill one blank differently. "Store 12 is closed" has no blank for its
    subject, so it agrees with "Store 13 is closed".
    """
    found: dict[str, str] = {}
    for sentence in sentences(text[:_OPENING_CHARS])[:_OPENING_SENTENCES]:
        if len(line := tokens(sentence)) <= _LONGEST_CLAIM:
            found |= _blanks(line)
    return found


def _blanks(line: Tokens) -> Iterator[tuple[str, str]]:
    telling = _telling(line)
    if len(telling) < 2:
        return
    denied = sum(word in _NEGATIONS for word in line) % 2
    yield f"whether {' '.join(telling)}", str(denied)
    link = next((at for at, word in enumerate(line) if word in _LINKS), None)
    subject = len(telling) if link is None else len(_telling(line[:link]))
    for at, word in enumerate(telling):
        is_object = 0 < subject <= at and (at == len(telling) - 1 or bool(_kind(word)))
        is_value = link is None and ((_is_named_value(word) and at > 0) or _is_amount(line, word))
        if not denied and (is_object or is_value):
            yield " ".join([*telling[:at], f"<{_kind(word)}>", *telling[at + 1 :]]), word


def _is_amount(line: Tokens, word: str) -> bool:
    """As in "Use 250 days" and "Divide by 100", and not a name, as in "Rule 7" or "Store 12 …"."""
    at = line.index(word)
    follows = line[at - 1] if at else ""
    return _kind(word) == "figure" and (
        follows in _FILLERS or follows in ("use", "approx") or at > 2
    )


def _same(sentence: str, other: str) -> bool:
    """Also if a clause that opens `sentence` stands further on in `other`."""
    opening, _, rest = sentence.partition(", ")
    clause, remainder, theirs = tokens(opening), tokens(rest), tokens(other)
    return any(
        remainder[:at] + clause + remainder[at:] == theirs for at in range(len(remainder) + 1)
    )


def _swaps(said: Tokens, line: Tokens, missing: set[str]) -> bool:
    """Whether `said` follows the line, but has another word in one place."""
    matcher = SequenceMatcher(None, said, line, autojunk=False)
    share = sum(block.size for block in matcher.get_matching_blocks()) / len(said)
    is_statement = len(said) > 3 or len(line) <= len(said) + 2
    return (share >= (0.5 if len(line) == len(said) else 0.6) and is_statement) and any(
        kind == "replace" and missing.intersection(said[start:end])
        for kind, start, end, _, _ in matcher.get_opcodes()
    )


def _swaps_value(said: Tokens, line: Tokens, missing: set[str]) -> bool:
    """Whether the line has another figure, month or day beside the same word."""

    def settings(of: Tokens, values: set[str]) -> set[tuple[str, str]]:
        return {
            (_kind(word), neighbour)
            for at, word in enumerate(of)
            if word in values and _kind(word)
            for neighbour in (_telling(of) if _is_named_value(word) else ())
            + of[max(at - 1, 0) : at + 2]
            + _telling(of[:at])[-1:]
        }

    return bool(settings(said, missing) & settings(line, set(line) - set(said)))


def _flips(said: Tokens, line: Tokens) -> bool | None:
    """Whether the line opens with the opposite. None if it opens with something else."""
    telling = _telling(said)
    if len(telling) < 2 or _telling(line)[: len(telling)] != telling:
        return None
    end = next(at for at in range(len(line) + 1) if _telling(line[:at]) == telling)
    quoted = line if _telling(line) == telling else line[:end]
    return sum(word in _NEGATIONS for word in said + quoted) % 2 == 1


@lru_cache(maxsize=4)  # a text is compared with its name, and then with its description
def _respelt(text: str) -> str:
    text = fold(text)
    for spelling, usual in _RESPELT.items():
        text = text.replace(spelling, usual)
    return text


def _shared(words: Tokens, text: str) -> int:
    return sum(word in text for word in words)


def _occurs(word: str, text: str) -> bool:
    if _kind(word) == "figure":
        return word in text and word in _FIGURE.findall(text)
    return word.removesuffix("s") in text


def _telling(line: Tokens) -> Tokens:
    return tuple(w for w in line if w not in _FILLERS and w not in _LINKS and w not in _NEGATIONS)


@lru_cache(maxsize=10_000)
def _kind(word: str) -> str:
    if word[-1].isdigit() and not word[0].isalpha():
        return "figure"
    return "month" if word in _MONTHS else "day" if word in _DAYS else ""


def _is_named_value(word: str) -> bool:
    return word in _MONTHS or word in _DAYS
