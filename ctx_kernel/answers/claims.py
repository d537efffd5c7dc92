"""The runs that an answer cites for its claims."""

import re

CITATION = re.compile(r"\brun-\d+\b", re.ASCII)  # In Chinese, a letter may stand right beside it.

_LOOSE_CITATION = re.compile(
    r"`run-\d+`|\b[Rr]un[-‐‑–]\d+\b"
    r"|(?:(?<=[(\[])|(?<=[,;] ))[Rr]uns? \d+(?:(?:,? and |, )\d+)*(?=[)\]])"
)


def with_plain_citations(text: str) -> str:
    """`Run-3` and `(runs 3 and 4)` are citations too, and one in backticks can be a link."""
    return _LOOSE_CITATION.sub(
        lambda found: ", ".join(f"run-{x}" for x in re.findall(r"\d+", found[0])), text
    )


def citations_in(text: str) -> list[str]:
    return list(dict.fromkeys(CITATION.findall(with_plain_citations(text))))
