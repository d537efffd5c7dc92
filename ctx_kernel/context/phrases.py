"""Find the same words again, whatever a copy did to their case, spacing and punctuation."""

import re
import unicodedata
from functools import lru_cache

CLAUSE_END = re.compile(r"(?<=[.!?;,])\s+|(?<=[。！？；，])|\n")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_INCIDENTAL = r"""[\s"'`“”„‘’«»「」*;:!?¡¿。、，；！？]|-(?!\d)|(?<!\d)[.,]|[.,](?!\d)"""
_LETTER = r"[^\W\u2e80-\ud7ff]"  # East Asian scripts put no space between their words.
_SHORT_CHARS = 12


def normalised(text: str) -> str:
    return re.sub(_INCIDENTAL, "", unicodedata.normalize("NFKD", text).casefold())


def places(phrase: str, text: str) -> list[tuple[int, int]]:
    """Return the start and end of each place where the text says the phrase."""
    return [found.span() for pattern in _patterns(phrase) for found in pattern.finditer(text)]


@lru_cache(maxsize=1024)
def _patterns(phrase: str) -> list[re.Pattern[str]]:
    """A short phrase, or a long one's main clause, counts only where it is a whole sentence."""
    size = len(normalised(phrase))
    main = [x for x in CLAUSE_END.split(phrase) if size / 2 <= len(normalised(x)) < size]
    patterns = []
    for words in [phrase, *main] if size else []:
        spellings = {unicodedata.normalize(form, words) for form in ("NFC", "NFD")}
        found = "|".join(
            f"(?:{_INCIDENTAL})*+".join(map(re.escape, filter(None, re.split(_INCIDENTAL, each))))
            for each in spellings
        )
        if words == phrase and len(normalised(words).encode()) >= _SHORT_CHARS:
            before, after = f"(?<!{_LETTER})", rf"(?!{_LETTER}|[.,]\d)"
        else:
            before, after = r"(?:^|(?<=[.!?:\]-] )|(?<=[。！？]))", r"(?=$|[.!](?!\d)|[。！])"
        patterns.append(re.compile(f"{before}(?:{found}){after}[.!。！]?", re.I | re.M))
    return patterns
