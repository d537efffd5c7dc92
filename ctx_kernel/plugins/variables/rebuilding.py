"""The least code that makes a variable again, cut from the runs that made it.

A statement is kept if it may have changed something that is needed. Comments in the code say
what could make the value differ.
"""

import re
from dataclasses import replace

from ctx_kernel.context.lineage import Lineage, Node
from ctx_kernel.errors import CtxError
from ctx_kernel.python import dataflow
from ctx_kernel.python.dataflow import Flow
from ctx_kernel.python.magics import magics_in, python_of
from ctx_kernel.session.session import Session

_DIFFERS = "# This may give another value than before"
# The results of these functions depend on nothing but their arguments.
_PURE = (
    *("math.", "statistics.", "itertools.", "functools.", "collections.", "re.", "heapq."),
    *("copy.", "json.dumps", "json.loads", "decimal.", "fractions.", "dataclasses.", "random."),
    *("numpy.", "pandas.DataFrame", "pandas.Series", "pandas.concat", "pandas.merge", "pandas.cut"),
    *("pandas.to_numeric", "pandas.crosstab", "polars.DataFrame", "polars.Series", "polars.col"),
)
_IMPURE = ("numpy.load", "numpy.genfromtxt", "numpy.fromfile", "numpy.memmap", "numpy.empty")
_SQL = "%sql"
# These load jupysql, configure it, choose its connection or save a query for others to use.
_SETS_UP_SQL = re.compile(
    r"load_ext sql\b|config SqlMagic"
    r"|sql (\S+://|.*--(save|section|alias|persist)\b|\w+\s*$|(?i:\s*(attach|use|set|load)\s))"
)
_GENERATORS = ("default_rng", "RandomState", "Random", "SystemRandom", "seed")


def code_for(session: Session, name: str) -> str:
    """Return code that rebuilds the variable's last value, from the latest kernel that had it."""
    view = session.view
    kernels = dict.fromkeys(x.kernel_id for x in reversed(view.traces) if name in x.writes)
    lineages = (Lineage(view, kernel) for kernel in kernels)
    if not (lineage := next((each for each in lineages if each.maker(name)), None)):
        raise CtxError(f"No run is known to have made {name}. search_history may find its code.")
    definitions: dataflow.Definitions = {}
    flows = {x: _statements(_source(session, x), definitions) for x in lineage.nodes}
    for node in lineage.nodes:  # A table in memory goes with the kernel, so its code is needed too.
        for access in (x for x in node.trace.accesses if x.in_memory):
            for flow in flows[node]:
                (flow.changes if access.writes else flow.reads).add(_SQL)
    needed, parts, doubts = {name}, list[str](), list[str]()
    for node in reversed(lineage.nodes):
        trace, run = node.trace, view.runs.get(node.trace.run)
        set_up = (_SQL for flow in flows[node] if _SQL in flow.changes)
        if needed.isdisjoint([*trace.writes, *trace.may_change, *set_up]):
            continue
        if trace.run in view.rewound_runs:
            readers = (x for x in lineage.nodes if node in x.inputs.values())
            if any(x.trace.run not in view.rewound_runs for x in readers):
                doubts.append(f"{trace.run} was taken back after its result was used")
        elif not (run and flows[node]):
            if names := ", ".join(sorted(needed & trace.writes.keys())):
                parts.append(f"# {names}: from code that you cannot see. Ask the user to run it.")
                needed -= trace.writes.keys() - {*trace.reads, *trace.in_place}
        elif lines := _needed_lines(node, flows[node], needed):
            parts.append("\n".join([f"# from {run.id}", *lines]))
            doubts += [f"{run.id} raised an error part of the way"] * run.failed
    code = "\n\n".join(reversed(parts))
    for left in sorted(needed - {_SQL}):
        if not left.isidentifier():
            doubts.append("it draws random numbers without a seed")
        elif any(left in node.trace.reads for node in lineage.nodes):
            doubts.append(f"no run is known to have made {left}")
    if outside := ", ".join(_outside_calls(code)):
        doubts.append(f"it depends on what {outside} gives now")
    return "\n\n".join([code, *(f"{_DIFFERS}: {doubt}." for doubt in doubts)])


def _statements(source: str, definitions: dataflow.Definitions) -> list[Flow]:
    """Read a run's statements, with `%%sql` as one call and jupysql's state as a variable."""
    flows = dataflow.statements(source, definitions)
    for magic in magics_in(source)[:1]:
        if magic.body is not None and python_of(source).strip() == "None":
            call = f"get_ipython().run_cell_magic{(magic.name, magic.line, magic.body)!r}"
            flows = [replace(dataflow.combined(flows), text=call)]
    for flow in flows:
        for magic in magics_in(flow.text):
            flow.reads |= {_SQL} if magic.name == "sql" else set()
            if _SETS_UP_SQL.match(f"{magic.name} {magic.line} {magic.body or ''}"):
                flow.changes.add(_SQL)
    return flows


def _needed_lines(node: Node, flows: list[Flow], needed: set[str]) -> list[str]:
    """Return the lines of a run that make `needed`, and change that set to the names they read."""
    trace, whole = node.trace, dataflow.combined(flows)
    # The source does not show which statement changes or reads these, so any call may.
    unexplained = (trace.writes.keys() - whole.writes) | (set(trace.in_place) - whole.reads)
    unnamed = set(trace.reads) - whole.reads
    lines: list[str] = []
    for flow in reversed(flows):
        handed = {x for call in flow.calls for x in [call.root, *call.given]}
        changed = (flow.reads | handed) & {*trace.may_change, *trace.in_place}
        is_active = flow.calls or flow.changes or flow.imports or not flow.writes
        changed |= flow.changes
        if changed & set(trace.aliased):
            changed |= set(trace.aliased)
        if needed & (flow.writes | changed | (unexplained if is_active else set())):
            needed -= flow.binds
            needed |= flow.reads | {x for x in trace.writes if flow.calls and not x.isidentifier()}
            lines.append(flow.text)
    if lines:
        needed -= unexplained - {*trace.reads, *trace.in_place}
        needed |= unnamed
    return lines[::-1]


def _outside_calls(code: str) -> list[str]:
    """Name the calls that may read a file, a database, the clock or anything else outside."""
    flow = dataflow.flow_of(code)
    homes = {name: name for name in ("open", "input", "exec", "eval", "hash", "id")} | flow.imports
    found = [f"%{magic.name}" for magic in magics_in(code)]
    for call in sorted(x for x in flow.calls if x.root in homes):
        home = homes[call.root] + call.path.removeprefix(call.root)
        is_unseeded = home.endswith(_GENERATORS) and call.is_bare
        if is_unseeded or home.startswith(_IMPURE) or not home.startswith(_PURE):
            found.append(call.path)
    return list(dict.fromkeys(found))


def _source(session: Session, node: Node) -> str:
    run = session.view.runs.get(node.trace.run)
    return session.store.excerpt(run.id, run.output_start).source if run and not run.erased else ""
