"""Show what has changed under a replayed answer."""

import re
from collections.abc import Callable
from html import escape

from ctx_kernel import markup
from ctx_kernel.answers.catalog import Answers
from ctx_kernel.answers.claims import without_citations
from ctx_kernel.answers.status import Comparison
from ctx_kernel.figures import worked
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.recordings import results
from ctx_kernel.recordings.recording import Recording
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.user import Display

_WORD = re.compile(r"(\d+(?:[.,]\d+)*%?)|\D+")


def show_differences(answers: Answers, user: Display, entry: CellRecording) -> None:
    session = answers.session
    for change in answers.status(entry).changed:
        name, run = change.run, session.view.runs[change.run]
        if run.origin == "tool" and not change.then.excerpt:
            # The cell never showed what the tool brought in, so it does not show it now.
            user.tell(f"{name} differs from the recording. `%context show {name}` shows it.")
            continue
        if run.withheld:
            user.tell(f"{name} differs from the recording. Its cell shows what it gives now.")
            continue
        then = change.then.excerpt or _earlier_text(answers, change)
        now = results.excerpt_of(session, run)
        if change.then.text == change.now.text:
            user.tell(f"{name} draws another plot than it did.")
        elif then is None:
            user.show_code(f"{name} differs from the recording, and now gives", now, "text")
        elif difference := results.difference(then, now):
            user.show_code(f"{name} differs from the recording", difference, "diff")
        else:
            user.tell(f"{name} differs from the recording, in the middle of its long output.")


def what_moved(earlier: Recording, later: Recording) -> markup.Bundle:
    """Set two answers side by side, and mark the figures that only one of them has."""
    old, new = (without_citations(worked(each.answer)) for each in (earlier, later))

    def marking(other: str) -> Callable[[str], str]:
        def mark(word: re.Match[str]) -> str:
            is_same = not word[1] or word[1] in {x[1] for x in _WORD.finditer(other)}
            return escape(word[0]) if is_same else f"<mark>{escape(word[0])}</mark>"

        return lambda words: _WORD.sub(mark, words)

    columns = {
        f"Before ({earlier.date})": markup.prose(old, marking(new)),
        f"Now ({later.date})": markup.prose(new, marking(old)),
    }
    return markup.side_by_side("What moved", columns)


def _earlier_text(answers: Answers, change: Comparison) -> str | None:
    """Look in the journal and the file for a user's old output, which recordings leave out."""
    session, run = answers.session, answers.session.view.runs[change.run]
    for earlier in session.view.runs.values():
        if earlier.output_digest == change.then.exact and session.store.has(earlier.id):
            return results.excerpt_of(session, earlier)
    for each in answers.notebook.saved:
        if each.key == run.cell:
            text = session.mask("".join(transcript(each.outputs, lambda _: "[image]")))
            if change.then.text in results.text_digests(text.splitlines()):
                return results.shortened(text)
    return None
