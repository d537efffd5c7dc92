"""What an answer concluded, in few words."""

from ctx_kernel.figures import worked
from memdir.text import shorten

FINDING = "finding:"  # A finding is in view as a memory is, under an id that starts so.
UNCHECKED = "**This answer is unchecked:**"


def conclusion_of(answer: str, chars: int) -> str:
    """An answer leads with its finding. A warning at its end must not be cut off with the rest."""
    text, warning, _ = worked(answer).partition(UNCHECKED)
    return shorten(text.replace("**", ""), chars) + " (Its figures failed our check.)" * bool(
        warning
    )
