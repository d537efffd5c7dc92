"""Work out which version of each source one kernel's runs had, and which version there is now."""

from ctx_kernel.context.state import State
from ctx_kernel.journal.records import Traced
from ctx_kernel.journal.source import AMENDED, AS_WRITTEN, GONE, Source, contents, is_same


class SourceHistory:
    """A run's time is the place of its trace. It is also the version of a table that it wrote."""

    def __init__(
        self, view: State, traces: list[Traced], kernel_id: str, found: dict[str, Source]
    ) -> None:
        self._view, self._found = view, found
        self.had: dict[int, dict[str, str]] = {}  # by time
        self.now: dict[str, str] = {}
        self._written: set[tuple[str, str]] = set()  # every version that the kernel wrote
        self._made: set[str] = set()  # the sources that it made anew
        self._code: set[tuple[str, str]] = set()  # the code that wrote each of those
        self._databases: dict[str, str] = {}  # the version in which our runs left each one
        for time, trace in enumerate(traces):
            for label, (before, after) in trace.databases.items():
                self._see_database(label, before, f"{time}")
                self._databases[label] = after
            if trace.kernel_id == kernel_id:
                self._take_own(time, trace)
            for label, version in trace.versions_written.items():
                # After a restart, the same code makes a table anew. Its inputs tell if it differs.
                if trace.kernel_id == kernel_id or (label, self._code_of(trace)) not in self._code:
                    self.now[label] = contents(version) or f"{time}"
        for label, (_, version) in found.items():
            if label in self._databases:
                self._see_database(label, version, "now")
            elif version != AS_WRITTEN:
                self.now[label] = contents(version)

    def name(self, label: str) -> str:
        return self._found[label].name if label in self._found else "a file or a table"

    def is_foreign(self, label: str) -> bool:
        """Whether the source has contents that none of the kernel's runs gave it."""
        return (now := self.now.get(label, GONE)) != GONE and (label, now) not in self._written

    def _take_own(self, time: int, trace: Traced) -> None:
        self.had[time] = {x: self._had(x, version) for x, version in trace.versions_read.items()}
        for label, version in trace.versions_written.items():
            self._written.add((label, contents(version) or f"{time}"))
            self._made.update([] if label in trace.versions_read else [label])
            self._code.update([(label, self._code_of(trace))] if label in self._made else [])

    def _had(self, label: str, version: str) -> str:
        if version in (AS_WRITTEN, AMENDED):
            return self.now.get(label, "")
        now = self._found[label].version if label in self._found else version
        return contents(now if now == version or is_same(now, version) else version)

    def _see_database(self, label: str, version: str, token: str) -> None:
        """A database's file counts as changed only if that happened between our runs."""
        if version != AS_WRITTEN and not is_same(version, self._databases.get(label, version)):
            self.now[label] = token

    def _code_of(self, trace: Traced) -> str:
        run = self._view.runs.get(trace.run)
        return run.source_digest if run else trace.cell
