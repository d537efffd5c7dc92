"""Apply the rule of `origins` to the live kernel, and keep the masks' lists of names up to date."""

from collections.abc import Iterator
from dataclasses import replace

from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.fingerprints import fingerprint
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.kernel.snapshots import reach
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy.guesses import as_guessed, private_files
from ctx_kernel.privacy.origins import Origins, guessed_runs
from ctx_kernel.python.derivation import sources_of_files
from ctx_kernel.session.session import Session


class PrivateVariables:
    def __init__(
        self, session: Session, notebook: Notebook, kernel: LiveKernel, recorder: Recorder
    ) -> None:
        self._recorder = recorder
        self._session, self._notebook, self._kernel = session, notebook, kernel
        self._earlier: list[Traced] = []  # from this kernel's earlier sessions
        self._unseen: tuple[object, list[Traced]] = (None, [])  # with the private cells then
        self._shared: dict[object, set[str]] = {}  # Each run is looked into once, soon after it.
        self._files: tuple[object, set[str]] = (None, set())  # with the notebook's revision then
        self._updated: object = None
        kernel.on_trace = self._hear

    def follow(self, session: Session) -> None:
        """Variables outlive a session, so what is known of them is carried into the next."""
        if session is not self._session:
            erased = _erased_runs(self._session)
            self._earlier += [
                replace(x, run="", private=x.private or x.run in erased) for x in self._traces()
            ]
            self._session = session

    def rule(
        self, session: Session, notebook: Notebook, going: set[str], kernel_id: str
    ) -> Origins:
        """Return the rule for one of a session's kernels. The runs in `going` count as private."""
        closed = going | _erased_runs(session)

        def is_private(trace: Traced) -> bool:
            return trace.private or trace.run in closed or notebook.is_private(trace.cell)

        files = sources_of_files(self.files)
        if session is not self._session or kernel_id != session.kernel_id:
            return Origins(is_private, private_files=files)
        origins = Origins(is_private, self._sharing, files)
        for trace in [*self._unseen_runs(), *self._earlier]:
            origins.take(trace)
        return origins

    def as_recorded(self, going: set[str]) -> Origins:
        origins = self.rule(self._session, self._notebook, going, self._session.kernel_id)
        for trace in self._traces():
            origins.take(trace)
        return origins

    def now(self, going: set[str]) -> Origins:
        origins = self.as_recorded(going)
        # A cell has no trace until the next magic takes it in, nor while it is the one that asks.
        waiting = self._recorder.waiting
        if origins.highest or self._notebook.private_keys:
            for trace in guessed_runs(
                waiting, self._kernel.namespace, self._kernel.tracer.definitions
            ):
                origins.take(trace)
        return origins

    def update_masks(self, *unrecorded: Traced) -> None:
        session, masks = self._session, self._session.masks
        state = (session, self._notebook.revision, len(session.view.traces), masks.erasures)
        if state == self._updated and not unrecorded:
            return
        origins = self.now(set())
        for trace in unrecorded:
            origins.take(trace)
        masks.private_names, masks.hidden = origins.private, origins.hidden
        masks.once_hidden, self._updated = frozenset(origins.highest), state

    @property
    def files(self) -> set[str]:
        """The names of the files that hold private data."""
        notebook = self._notebook
        if self._files[0] != (revision := notebook.revision):
            private = notebook.private_cells()
            shown = {x.key: [x] for x in notebook.as_shown()} if private else {}
            # A private cell that has been deleted comes last, since its place is not known.
            versions = (shown | private).items()
            cells = (as_guessed(x, key in private) for key, each in versions for x in each)
            self._files = revision, private_files(cells)
        return self._files[1]

    def _hear(self, trace: Traced) -> None:
        with self._session.lock:
            if trace.started:  # A step's trace is recorded later, with its run.
                self.update_masks(trace)
            else:
                self._session.record_trace(trace)
                self.update_masks()

    def _traces(self) -> Iterator[Traced]:
        return (x for x in self._session.view.traces if x.kernel_id == self._session.kernel_id)

    def _unseen_runs(self) -> list[Traced]:
        """Guess where the variables came from that the kernel had before we were loaded."""
        notebook, names = self._notebook, self._recorder.first_names
        if self._unseen[0] != (keys := notebook.private_keys):
            private = [x for versions in notebook.private_cells().values() for x in versions]
            # Private cells come first too, since cells may have run in any order.
            cells = [*private, *notebook.as_shown()] if private and names else []
            runs = [
                replace(
                    run, sources={x: each for x, each in (run.sources or {}).items() if x in names}
                )
                for run in guessed_runs(cells, self._kernel.namespace, {})
            ]
            self._unseen = keys, runs
        return self._unseen[1]

    def _sharing(self, trace: Traced, in_place: set[str]) -> set[str]:
        """Name the variables that hold an object which the run may have changed."""
        if not (trace.started or in_place):  # Such a guess may be of a cell that never ran.
            return set()
        versions = self._notebook.private_cells().get(self._notebook.current_key(trace.cell), [])
        code = "\n".join(
            [*sorted({x.source for x in versions if x.kind == "code"}), *sorted(in_place)]
        )
        key = (trace.cell, trace.started, bool(versions), frozenset(in_place))
        if key not in self._shared:
            values = self._kernel.values()
            changed = reach.changeable_by(code, values)
            # A table that was watched, and neither changed nor could have, was only read.
            watched = set(trace.reads) - trace.writes.keys() - set(trace.may_change)
            watched -= self._recorder.first_names
            self._shared[key] = {
                name
                for name, value in values.items()
                if changed and not changed.isdisjoint(reach.some_objects_in(value))
                if not (name in watched and self._is_seen_whole(value))
            }
        return self._shared[key]

    def _is_seen_whole(self, value: object) -> bool:
        seen = fingerprint(value, self._kernel.namespace)
        return seen.kind == "table" and seen.is_whole


def _erased_runs(session: Session) -> set[str]:
    return {run.id for run in session.view.runs.values() if run.erased}
