"""Say from a journal alone, with no kernel, which runs rest on data that has changed since."""

import time

from ctx_kernel.context.layout import Layout
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.context.state import State
from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.versions import Sources


def lineage_now(view: State, cells: dict[str, str] | None = None) -> Lineage:
    """Judge a journal against the disk. `cells` has the notebook's code by key, in order."""
    (sources := Sources()).adopt(view.traces)
    kernel_id = view.traces[-1].kernel_id if view.traces else ""
    return Lineage(view, kernel_id, Layout(cells or {}, found=sources.refresh()))


def read_at(lineage: Lineage, run: str) -> list[str]:
    """Say when each remote table or URL that a run rests on was read."""
    return [f"{x.name} at {when(x)}" for x in lineage.remote_sources(run)]


def when(access: Access) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(access.at))
