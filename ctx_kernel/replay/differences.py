"""Show what has changed under a replayed answer."""

from collections.abc import Iterator

from ctx_kernel import markup
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.replay import results
from ctx_kernel.replay.protocols import Display
from ctx_kernel.replay.state import Replays
from ctx_kernel.replay.store import Change, Entry


def show_differences(replays: Replays, user: Display, entry: Entry) -> None:
    changes = replays.store.changes(entry)
    for change in changes:
        name = change.run.id
        then = change.then.excerpt or next(_earlier_texts(replays, change), None)
        now = results.excerpt_of(replays.store.session, change.run)
        if change.then.text == change.now.text:
            user.tell(f"{name} draws another plot than it did.")
        elif then is None:
            user.show_code(f"{name} differs from the recording, and now gives", now, "text")
        elif difference := results.difference(then, now):
            user.show_code(f"{name} differs from the recording", difference, "diff")
        else:
            user.tell(f"{name} differs from the recording, in the middle of its long output.")
    if changes:
        names = ", ".join(change.run.id for change in changes)
        line = f"The answer below is out of date: the result of {names} has changed."
        user.show(markup.warning(f"{line} Add --fresh to ask the model anew.", "out of date"))


def _earlier_texts(replays: Replays, change: Change) -> Iterator[str]:
    """A recording keeps no text of the user's own cells, but the journal or the file may."""
    session, run = replays.store.session, change.run
    for earlier in session.view.runs.values():
        if earlier.output_digest == change.then.exact and session.store.has(earlier.id):
            yield results.excerpt_of(session, earlier)
    for each in replays.notebook.saved:
        if each.key == run.cell:
            text = session.gate.mask("".join(transcript(each.outputs, lambda _: "[image]")))
            if results.steady_digest(text.splitlines()) == change.then.text:
                yield results.shortened(text)
