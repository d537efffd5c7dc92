"""The runs that an answer cites for its claims."""

import re

CITATION = re.compile(r"\brun-\d+\b", re.ASCII)  # In Chinese, a letter may stand right beside it.

# This takes the brackets too, unless they also hold something else, as in "(505 of 1,172, run-6)".
_CITATIONS_IN_BRACKETS = re.compile(
    r" ?[(\[（]run-\d+(?:(?:[ ,;&/、]|and)+run-\d+)*[)\]）]|(?:[,;] ?run-\d+)+(?=[)\]）])"
)
_LOOSE_CITATION = re.compile(
    r"`run-\d+`|\b[Rr]un[-‐‑–]\d+\b"
    r"|(?:(?<=[(\[])|(?<=[,;] ))[Rr]uns? \d+(?:(?:,? and |, )\d+)*(?=[)\]])"
)


def with_plain_citations(text: str) -> str:
    """`Run-3` and `(runs 3 and 4)` are citations too, and one in backticks can be a link."""
    return _LOOSE_CITATION.sub(
        lambda found: ", ".join(f"run-{x}" for x in re.findall(r"\d+", found[0])), text
    )


def without_citations(text: str) -> str:
    """Run ids mean nothing outside their own session, or beside newer runs."""
    text = _CITATIONS_IN_BRACKETS.sub("", with_plain_citations(text))
    return CITATION.sub("an output", text)


def citations_in(text: str) -> list[str]:
    return list(dict.fromkeys(CITATION.findall(with_plain_citations(text))))
