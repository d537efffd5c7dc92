"""Show what has changed under a replayed answer."""

from collections.abc import Iterator

from ctx_kernel import markup
from ctx_kernel.answers.catalog import Answers
from ctx_kernel.answers.status import Comparison
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.recordings import results
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.user import Display


def show_differences(answers: Answers, user: Display, entry: CellRecording) -> None:
    changes = answers.status(entry).changed
    for change in changes:
        name = change.run
        then = change.then.excerpt or next(_earlier_texts(answers, change), None)
        now = results.excerpt_of(answers.session, answers.session.view.runs[name])
        if change.now and change.then.text == change.now.text:
            user.tell(f"{name} draws another plot than it did.")
        elif then is None:
            user.show_code(f"{name} differs from the recording, and now gives", now, "text")
        elif difference := results.difference(then, now):
            user.show_code(f"{name} differs from the recording", difference, "diff")
        else:
            user.tell(f"{name} differs from the recording, in the middle of its long output.")
    if changes:
        names = ", ".join(change.run for change in changes)
        line = f"The answer below is out of date: the result of {names} has changed."
        user.show(markup.warning(f"{line} Add --fresh to ask the model anew.", "out of date"))


def _earlier_texts(answers: Answers, change: Comparison) -> Iterator[str]:
    """Look in the journal and the file for a user's old output, which recordings leave out."""
    session, run = answers.session, answers.session.view.runs[change.run]
    for earlier in session.view.runs.values():
        if earlier.output_digest == change.then.exact and session.store.has(earlier.id):
            yield results.excerpt_of(session, earlier)
    for each in answers.notebook.saved:
        if each.key == run.cell:
            text = session.mask("".join(transcript(each.outputs, lambda _: "[image]")))
            if results.steady_digest(text.splitlines()) == change.then.text:
                yield results.shortened(text)
