"""Find a known secret in the forms that it is printed in: whole, escaped, encoded or cut short."""

import html
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus

from memdir.secret_mask import MASK

_DISTINCTIVE = 12  # a shorter secret can be part of a longer word or number by chance
_SHOWN = 8  # fewer characters beside an ellipsis could be anything
_SHOWN_OF_CODE = 20  # lines of code often start alike
_CODE = re.compile(r"[\w.\[\]'\"]+(?: = |\()|(?:import|from|for|def|if) ")
_ESCAPE = re.compile(r"(?:\\[nrt]|\\x\w\w|\\u\w{4}|%[0-9A-Fa-f]{2}|\x1b\[[\d;]*m)\Z")

# This maps each run of `_SHOWN` characters to the forms of secrets that contain it, and where.
_Edges = dict[str, list[tuple[str, int]]]


def mask_known(text: str, known: Iterable[str]) -> str:
    secrets = present = frozenset(filter(None, known))
    if any(sign in text for sign in "\\%&+"):  # every escaped form has one of these signs
        present = frozenset().union(*(_forms(each) for each in secrets if _anchor(each) in text))
    for form in sorted(present, key=lambda form: (-len(form), form)):
        text = _mask_whole(text, form)
    for ellipsis in ("...", "…"):
        if secrets and ellipsis in text:
            text = _mask_cut(text, ellipsis, _edges(secrets))
    return text


@lru_cache(maxsize=4096)
def _anchor(secret: str) -> str:
    """Return a part that all forms of the secret share, so that one scan can rule them all out."""
    return str(max(re.findall(r"[A-Za-z0-9_.-]+", secret), key=len, default=""))


@lru_cache(maxsize=4096)
def _forms(secret: str) -> frozenset[str]:
    once = _escaped(secret)
    twice = {form for each in once for form in _escaped(each)}  # such as the repr of JSON
    data = secret.encode(errors="replace")
    in_urls = {quote(data), quote(data, safe=""), quote(data, safe=" +"), quote_plus(data)}
    in_html = {html.escape(secret), html.escape(secret, quote=False)}
    in_tables = secret.replace("\t", r"\t").replace("\r", r"\r").replace("\n", r"\n")
    return frozenset({secret, in_tables, *once, *twice, *in_urls, *in_html})


def _escaped(text: str) -> set[str]:
    return {
        repr(text)[1:-1],
        repr(f'{text}"')[1:-2],  # within a string that has both quotes, ' is escaped
        repr(text.encode(errors="replace"))[2:-1],
        json.dumps(text)[1:-1],
        json.dumps(text)[1:-1].replace("/", r"\/"),  # as pandas writes JSON
        json.dumps(text, ensure_ascii=False)[1:-1],
    }


def _mask_whole(text: str, form: str) -> str:
    if len(form) >= _DISTINCTIVE or form not in text:
        return text.replace(form, MASK)
    return re.sub(re.escape(form), lambda found: form if _is_inside(found) else MASK, text)


def _is_inside(found: re.Match[str]) -> bool:
    """Tell whether the match is only a part of a longer word or number."""
    form, start, end = found[0], found.start(), found.end()
    before, after = found.string[max(0, start - 16) : start], found.string[end : end + 2]
    if form.isdigit() and (re.search(r"\d\.\Z", before) or re.match(r"\.\d", after)):
        return True
    # ASCII only, because Chinese and Japanese put no space around a word.
    joined = r"[A-Za-z0-9_]{2}" if form.isalpha() or form.isdigit() else r"[A-Za-z0-9]{2}"
    starts_inside = re.match(joined, before[-1:] + form[0]) and not _ESCAPE.search(before)
    return bool(starts_inside or re.match(joined, form[-1] + after))


@lru_cache(maxsize=4)
def _edges(secrets: frozenset[str]) -> _Edges:
    edges: _Edges = {}
    for form in frozenset().union(*map(_forms, secrets)):
        for at in range(len(form) - _SHOWN + 1):
            edges.setdefault(form[at : at + _SHOWN], []).append((form, at))
    return edges


def _mask_cut(text: str, ellipsis: str, edges: _Edges) -> str:
    """Mask what is left beside an ellipsis: pandas keeps a value's start, and reprlib both ends."""
    pieces = text.split(ellipsis)
    for index, piece in enumerate(pieces[:-1]):
        if places := edges.get(piece[-_SHOWN:]):
            starts = (form[: at + _SHOWN] for form, at in places)
            if shown := _longest_telling(filter(piece.endswith, starts)):
                pieces[index] = piece.removesuffix(shown) + MASK
    for index, piece in enumerate(pieces[1:], 1):
        if places := edges.get(piece[:_SHOWN]):
            ends = (form[at:] for form, at in places)
            if shown := _longest_telling(filter(piece.startswith, ends)):
                pieces[index] = MASK + piece.removeprefix(shown)
    return ellipsis.join(pieces)


def _longest_telling(parts: Iterable[str]) -> str:
    telling = (part for part in parts if len(part) >= _SHOWN_OF_CODE or not _CODE.match(part))
    return max(telling, key=len, default="")
