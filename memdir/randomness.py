"""Tell what a machine drew at random, such as a key, from what a person named, such as a file."""

import re

_PIECE = re.compile(r"[A-Za-z0-9]+")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_CAMEL_CASE = re.compile(r"[a-z]{0,15}(?:[A-Z][a-z]{1,15})+[0-9]{0,8}")
_HEXADECIMAL = re.compile(r"(?=[0-9]{0,64}[a-f])[0-9a-f]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}", re.I)
# A word, a number or date, or a label such as v2 or 2024Q1.
_PLAIN = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,14}|\d{0,8}[A-Za-z]{1,2}\d{0,6}")
_NAME_LIKE = re.compile(r"[\w ,.:/\\~<>|\[\]-]+")


def is_random(text: str) -> bool:
    """Tell whether some part of the text is too jumbled or too long to be words and numbers."""
    return bool(_HEXADECIMAL.search(text)) or any(map(_is_jumbled, _PIECE.findall(text)))


def is_plain(text: str) -> bool:
    """Tell whether it is only words and numbers. `hunter22` is neither plain nor random."""
    pieces = _PIECE.findall(text)
    wordy = all(_PLAIN.fullmatch(piece) or _CAMEL_CASE.fullmatch(piece) for piece in pieces)
    return wordy and bool(_NAME_LIKE.fullmatch(text)) and not is_random(text)


def _is_jumbled(piece: str) -> bool:
    runs = _RUN.findall(piece)
    if _CAMEL_CASE.fullmatch(piece):
        return len(piece) >= 16 and len(piece) <= 3 * len(runs)
    changes_often = len(runs) >= 4 and 8 <= len(piece) <= 3 * len(runs)
    return changes_often or len(piece) >= 24 or max(map(len, runs)) >= 20
