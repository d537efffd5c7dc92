"""What the user is told about privacy."""

from ctx_kernel.journal.records import Ran
from ctx_kernel.notebook.cells import PRIVATE_TAG, Cell
from ctx_kernel.privacy.erasing import Erasure, ErasureReport
from ctx_kernel.user import Option, Question

AFTER_FORGETTING = (
    "What was sent cannot be called back, and the saved notebook and the sessions of its copies "
    "are unchanged.\nTo keep a cell out from now on, give it the line `# ctx: private`."
)
QUOTED_IN_ANSWERS = (
    "Some answers showed its lines when you pointed at a figure. If they are from before a reload "
    "or a restart, run those cells again to remove the lines. Then save the notebook."
)
SHOW_THE_TAGS = (
    "Set CTX_KERNEL_NOTEBOOK to the notebook's path, or use `ctx-kernel run`. If no cell is "
    "private by its tag alone, set CTX_KERNEL_NOTEBOOK=none."
)
_BEYOND_ERASURE = (
    "What was already sent cannot be called back. Not cleaned: copies of the notebook, files that "
    "steps wrote, and replies that put it in other words."
)


def tags_unseen(problem: str, is_asking: bool) -> str:
    cause = problem or "The notebook's file was not found."
    doubt = f"{cause} So the agent cannot tell which cells have the tag {PRIVATE_TAG}."
    if is_asking:
        return f"{doubt} Send every cell that lacks the line `# ctx: private`?"
    return f"Nothing was sent. {doubt} {SHOW_THE_TAGS}"


def inherits(cell: Cell) -> str:
    # The cell is not quoted, since this line is saved among the outputs of an open cell.
    which = f"The cell that ran as [{cell.count}]" if cell.count else "A cell"
    return (
        f"{which} has text from a private cell, so it is private too. To let the agent see it, "
        "mark it private and run it, then take only the mark off and run it again."
    )


def printed(run: Ran) -> str:
    return (
        f"{run.id} used {_private(run)}, and its cell is not private, so its output is sent. "
        "To keep it out from now on, make that cell private."
    )


def question(runs: list[Ran], counts: dict[str, int]) -> Question:
    options = [
        Option("yes", "Send them"),
        Option("always", "Always in this kernel", ("a", "always")),
        Option("no", "Leave them out"),
    ]
    text = f"{_showing(runs, counts)} Send these outputs to the model?"
    return Question(text, options, "[y]es, [a]lways in this kernel, or [n]o to leave them out: ")


def left_out(runs: list[Ran], counts: dict[str, int]) -> str:
    return f"{_showing(runs, counts)} They are left out. To send one, run its cell and ask again."


def nobody_to_allow(runs: list[Ran], counts: dict[str, int]) -> str:
    return (
        f"{_showing(runs, counts)} They are left out, because there is nobody to ask. To send "
        'them, set approval to "auto" (CTX_KERNEL_APPROVAL=auto).'
    )


def _showing(runs: list[Ran], counts: dict[str, int]) -> str:
    cells = (f"cell [{counts[x.cell]}]" if counts.get(x.cell) else x.id for x in runs)
    uses = (f"{cell} used {_private(run)}" for cell, run in zip(cells, runs, strict=True))
    return f"Some outputs may show private data: {'; '.join(dict.fromkeys(uses))}."


def _private(run: Ran) -> str:
    names = ", ".join(filter(str.isidentifier, run.shows))
    others = (x for x in run.shows if not x.isidentifier())
    return " and ".join(filter(None, [names and f"the private {names}", *others]))


def erased(what: Erasure, result: ErasureReport) -> str:
    cause = ", because its cell is now private" if what.is_for_privacy else ""
    looks = [x.id for x in what.runs if what.is_for_privacy and (x.inspects or x.origin == "tool")]
    sentences = [f"Erased {name}{cause}." for name in what.ids if name not in looks]
    if runs := ", ".join([*(x for x in looks if x in what.ids), *(x.id for x in what.outputs)]):
        sentences.append(f"Erased the output of {runs}, which used data that is now private.")
    if result.quotations_masked or not sentences:
        subject = "it" if sentences else "a private cell"
        sentences.append(
            f"Where replies and outputs quoted {subject}, the words are masked in the session. "
            "They stay in the notebook, where the agent can read them, until you make those cells "
            "private too."
        )
    if result.notes_changed:
        sentences.append("The lines about it were removed from the notes and the scratchpad.")
    if result.compaction_undone:
        sentences.append("The compactions made since were undone, as they may have described it.")
    return " ".join([*sentences, *[_BEYOND_ERASURE] * what.is_for_privacy])
