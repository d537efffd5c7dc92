"""Keep a memory's titles (its name and description) true to its text.

Titles derived from the text are not stored. A title that somebody gave is stored with a seal, which
records the words and pairs of words that it shared with the text. Once the text loses one, nobody
knows if the title is still true, so the text's own opening is used instead. The same goes for a
title with no seal, as people and Claude Code write them, if it is an inexact copy of the text.
"""

import re
from collections.abc import Iterable
from itertools import pairwise

from memdir.quoting import is_inexact_copy, tokens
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
    return f"{digest(title)[:4]}-s{_support(title, body):x}"


def holds(title: str, body: str, seals: Iterable[str]) -> bool:
    for each in seals:
        if sealed := re.fullmatch(rf"{digest(title)[:4]}-(s?)([0-9a-f]+)", each):
            bits = int(sealed[2], 16)
            if sealed[1]:
                return not bits & ~_support(title, body)
            # An earlier release set bits for only some of the words, so they can only be counted.
            present = set(tokens(body))
            return sum(word in present for word in tokens(title)) >= (bits >> 1).bit_count()
    return not is_inexact_copy(title, body)


def survives(title: str, old_body: str, new_body: str) -> bool:
    return holds(title, new_body, [seal(title, old_body)])


def _support(title: str, body: str) -> int:
    """Set a bit if the title is no inexact copy, and one for each word and pair that they share."""
    own, text = tokens(title), tokens(body)
    present = {*text, *pairwise(text)}
    bits = [not is_inexact_copy(title, body), *(x in present for x in [*own, *pairwise(own)])]
    return sum(bit << place for place, bit in enumerate(bits))
