"""Tell the model which data has changed, which we cannot watch, and what it wrote to databases."""

from collections.abc import Iterable

from ctx_kernel.context.access_words import described
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.kernel.changes import at_most
from ctx_kernel.session.session import Session
from ctx_kernel.session.sources import when
from ctx_kernel.user import User

_CHANGED = (
    "These have changed since the runs named used them, so figures from those runs no longer "
    "hold. Read the data again before you answer from it, and tell the user that it has changed."
)
_REMOTE = "Others can change these without our seeing. Read one again where that matters."
_WRITES = "Your steps wrote this to databases. No rewind undoes such a write."
_REWOUND = ", whose turn was taken back"
_LATEST_READS, _LATEST_WRITES = 3, 30


def announce(session: Session, user: User, lineage: Lineage) -> None:
    view = session.view
    known = {*view.latest_run.values(), *(run for x in view.results() for run in x.runs)}
    traces = [x for x in view.traces if x.run in known and x.run not in view.outdated]
    changed = [(lineage.changed_runs.get(x.run, ""), x.run) for x in reversed(traces)]
    told = (
        view.state_notices["changed sources"].text
        if "changed sources" in view.state_notices
        else ""
    )
    if news := sorted({name for name, _ in changed if name and f"\n{name}: " not in told}):
        user.tell(f"Changed since earlier results were made: {', '.join(at_most(news))}.")
    session.brief("changed sources", _listing(_CHANGED, changed, len(traces)))
    reads = (
        (x.name, f"read at {when(x)} by {trace.run}")
        for trace in reversed(traces)
        for x in trace.accesses
        if x.remote and not x.writes
    )
    session.brief("remote sources", _listing(_REMOTE, reads, _LATEST_READS))
    tell_writes(session)


def tell_writes(session: Session, known: bool = False) -> None:
    """Those of turns that were taken back come last, so that they are the last to be left out."""
    view = session.view
    steps = [x for x in view.traces if x.run in view.runs and view.runs[x.run].origin != "user"]
    lines = [
        f"{step.run}{_REWOUND * (step.run in view.rewound_runs)}: {described(x)}"
        for step in sorted(steps, key=lambda x: x.run in view.rewound_runs)
        for x in step.accesses
        if x.kind == "table" and x.writes
    ]
    text = "\n".join([_WRITES, *lines[-_LATEST_WRITES:]]) if lines else ""
    session.brief("database writes", text, known)


def _listing(heading: str, pairs: Iterable[tuple[str, str]], most: int) -> str:
    grouped: dict[str, list[str]] = {}
    for name, detail in pairs:
        grouped.setdefault(name, []).append(detail)
    lines = [f"{name}: {', '.join(at_most(x[:most]))}" for name, x in grouped.items() if name]
    return "\n".join([heading, *at_most(lines)]) if lines else ""
