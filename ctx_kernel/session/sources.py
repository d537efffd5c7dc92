"""Say from a journal alone, with no kernel, which runs rest on data that has changed since."""

import time
from functools import cached_property

from ctx_kernel.context.layout import Layout
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.context.state import State
from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.versions import Sources


class Changes:
    def __init__(self, view: State, cells: dict[str, str] | None = None) -> None:
        """`cells` has the notebook's sources by key, in order, if they are at hand."""
        self._view, self._cells = view, cells or {}

    def of(self, run: str) -> str:
        """Name a file, table or module that the run rests on and that has changed, or return ""."""
        return self.lineage.changed_runs.get(run, "")

    def read_at(self, run: str) -> list[str]:
        return read_at(self.lineage, run)

    @cached_property
    def lineage(self) -> Lineage:
        traces, sources = self._view.traces, Sources()
        sources.adopt(traces)
        kernel_id = traces[-1].kernel_id if traces else ""
        return Lineage(self._view, kernel_id, Layout(self._cells, found=sources.refresh()))


def read_at(lineage: Lineage, run: str) -> list[str]:
    """Say when each remote table or URL that a run rests on was read."""
    return [f"{x.name} at {when(x)}" for x in lineage.remote_sources(run)]


def when(access: Access) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(access.at))
