"""What the user is told of an erasure."""

from ctx_kernel.privacy.erasing import Erasure, ErasureReport

AFTER_FORGETTING = (
    "What was sent cannot be called back, and the saved notebook and the sessions of its copies "
    "are unchanged.\nTo keep a cell out from now on, give it the line `# ctx: private`."
)
QUOTED_IN_ANSWERS = (
    "Some answers showed its lines when you pointed at a figure. If they are from before a reload "
    "or a restart, run those cells again to remove the lines. Then save the notebook."
)


def erased(what: Erasure, result: ErasureReport) -> str:
    cause = ", because its cell is now private" if what.is_for_privacy else ""
    sentences = [f"Erased {name}{cause}." for name in what.ids]
    if result.quotations_masked or not sentences:
        subject = "it" if sentences else "a private cell"
        sentences.append(
            f"Where replies and outputs quoted {subject}, the words are masked in the session. "
            "They stay as they are in the notebook."
        )
    if result.notes_changed:
        sentences.append("The lines about it were removed from the notes and the scratchpad.")
    if result.compaction_undone:
        sentences.append("The compactions made since were undone, as they may have described it.")
    return " ".join(sentences)
