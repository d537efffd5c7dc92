"""The least code that makes a variable again, cut from the runs that made it."""

from ctx_kernel.context.lineage import Lineage, Node
from ctx_kernel.errors import CtxError
from ctx_kernel.python import dataflow
from ctx_kernel.python.dataflow import Flow
from ctx_kernel.session.session import Session


def code_for(session: Session, name: str) -> str:
    """Return code that rebuilds the variable's last value, from the latest kernel that had it."""
    view = session.view
    kernels = dict.fromkeys(x.kernel_id for x in reversed(view.traces) if name in x.writes)
    lineages = (Lineage(view, kernel) for kernel in kernels)
    if not (lineage := next((each for each in lineages if each.maker(name)), None)):
        raise CtxError(f"No run is known to have made {name}. search_history may find its code.")
    definitions: dataflow.Definitions = {}
    flows = {x: dataflow.statements(_source(session, x), definitions) for x in lineage.nodes}
    wanted: dict[Node | None, set[str]] = {lineage.maker(name): {name}}
    parts = []
    for node in reversed(lineage.nodes):
        if needed := wanted.get(node):
            parts.append(_part(session, node, flows[node], needed))
            for each in needed & node.inputs.keys():
                wanted.setdefault(node.inputs[each], set()).add(each)
    return "\n\n".join(reversed(parts))


def _part(session: Session, node: Node, flows: list[Flow], needed: set[str]) -> str:
    """Return the lines of a run that make `needed`, and change that set to the names they read."""
    if not flows:
        names = ", ".join(sorted(needed))
        needed.clear()
        return f"# {names}: from code that you cannot see. Ask the user to run it."
    # The run was seen to change these variables, though its source does not show where.
    unexplained = node.trace.writes.keys() - dataflow.combined(flows).writes
    lines = []
    for flow in reversed(flows):
        if needed & (flow.writes | unexplained):
            needed -= flow.binds
            needed |= flow.reads
            lines.append(flow.text)
    failed = ", which raised an error" if session.view.runs[node.trace.run].failed else ""
    return "\n".join([f"# from {node.trace.run}{failed}", *reversed(lines)])


def _source(session: Session, node: Node) -> str:
    run = session.view.runs.get(node.trace.run)
    return session.store.excerpt(run.id, run.output_start).source if run and not run.erased else ""
