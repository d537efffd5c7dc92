"""Keep a memory's titles (its name and description) true to its text.

Titles derived from the text are not stored. A title that somebody gave is stored with a seal, which
records the words that it shared with the text, and is ignored once the text loses one of them. A
title with no seal, as people and Claude Code write them, is ignored if it misquotes the text.
"""

import re
from collections.abc import Iterable

from memdir import claims
from memdir.text import digest, sentences, shorten

_NAME_CHARS, _DESCRIPTION_CHARS = 40, 120
_FIRST_LINE = re.compile(r"^[\s#>]*(?:[-*+] +)?(?!```)(.*\w.*)", re.M)
_FIRST_RELEASE_SENTENCE_END = re.compile(r"(?<=\w{3})[.!?](?:\s|$)|[。！？]")


def derive_description(body: str) -> str:
    line = _FIRST_LINE.search(body)
    return shorten(line[1], _DESCRIPTION_CHARS) if line else ""


def derive_name(body: str) -> str:
    first = next(iter(sentences(derive_description(body))), "")
    return shorten(first.rstrip(".!?。！？"), _NAME_CHARS)


def are_copies(name: str, description: str) -> bool:
    """Tell whether the first release derived these titles from the text and then stored them."""
    return name == shorten(_FIRST_RELEASE_SENTENCE_END.split(description)[0], _NAME_CHARS)


def seal(title: str, body: str) -> str:
    return f"{digest(title)[:4]}-{_support(title, body):x}"


def holds(title: str, body: str, seals: Iterable[str]) -> bool:
    for each in seals:
        if sealed := re.fullmatch(rf"{digest(title)[:4]}-([0-9a-f]+)", each):
            return not int(sealed[1], 16) & ~_support(title, body)
    return not claims.misquotes(title, body)


def survives(title: str, old_body: str, new_body: str) -> bool:
    return holds(title, new_body, [seal(title, old_body)])


def _support(title: str, body: str) -> int:
    """Set a bit if the title does not misquote the body, and one for each keyword they share."""
    present = set(claims.tokens(body))
    bits = [not claims.misquotes(title, body), *(w in present for w in claims.keywords(title))]
    return sum(bit << place for place, bit in enumerate(bits))
