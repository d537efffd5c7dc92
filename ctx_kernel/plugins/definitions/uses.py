"""Find the definitions that an answer rests on, from what its runs were seen to read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ctx_kernel.context.definitions import exclusions_for, source, with_bases
from ctx_kernel.context.lineage import Node
from ctx_kernel.journal.records import Defined
from ctx_kernel.plugins.definitions import bypassing, tools
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.python.derivation import sources_of_files
from ctx_kernel.python.formulas import columns_in
from ctx_kernel.recordings.definitions import How, as_step, use_of
from ctx_kernel.recordings.recording import Step

_Read = tuple[Node, str]  # a run, and a variable that it read


def with_definitions(
    keeper: Keeper, cell: str, steps: list[Step], rests_on: list[str]
) -> list[Step]:
    """Put ahead of a turn's steps the definitions that they need, and fill in those it made."""
    session, rules = keeper.session, keeper.session.view.rules
    steps = [x for step in steps for x in _settled(keeper, step)]
    if not any(isinstance(change, Defined) for change in rules.changes):
        return steps
    keeper.workspace.answers.review()
    nodes = keeper.workspace.answers.lineage.nodes
    started = max((x.trace.started for x in nodes if x.trace.cell == cell), default=0)
    # The steps that a sub-agent took in this kernel have traces, but no runs.
    delegated = [
        x for x in nodes if (x.trace.cell, x.trace.started, x.trace.run) == (cell, started, "")
    ]
    delegated = [x for x in delegated if x.trace.sources is not None]

    def nodes_of(runs: Iterable[str]) -> list[Node]:
        wanted = set(filter(None, runs))
        return [*delegated, *(x for x in nodes if x.trace.run in wanted)]

    used = _definitions_in(keeper, _reads(nodes_of([*(step.run for step in steps), *rests_on])))
    # The figures are what count, so a first look at the whole table draws no warning.
    cited = [run for run in rests_on if session.view.runs[run].origin != "tool"]
    ran = [x.run for x in steps if x.code and not x.error]
    # Each cited run is judged alone, since an exclusion in one does nothing for another's figures.
    groups = [nodes_of([run]) for run in cited] if rests_on else [nodes_of(ran)]
    exclusions = (x for x in rules.definitions.values() if x.excludes)
    passed = [x for x in exclusions if any(_passes_over(keeper, x, runs) for runs in groups)]

    def step_for(how: How, definition: Defined) -> Step:
        history = rules.history(definition.name)
        while history and history[-1] != definition.version:
            history.pop()
        return as_step(how, definition, history)

    known = {(x.definition.name, x.definition.version) for x in map(use_of, steps) if x}
    first = [step_for("used", x) for x in used.values() if (x.name, x.version) not in known]
    return [*first, *steps, *(step_for("passed over", each) for each in passed)]


def _settled(keeper: Keeper, step: Step) -> Iterator[Step]:
    """Replace the model's proposal with what came of it."""
    rules = keeper.session.view.rules
    if use := use_of(step):  # A refresh has kept it from an earlier recording.
        history = rules.history(use.definition.name)
        if use.how == "made" and (later := keeper.successor(use.definition, step.input["history"])):
            new = as_step("made", later, history, use.definition, step.input.get("after", ()))
            yield replace(step, input=new.input)
        elif use.how in ("made", "withdrawn"):
            yield step
    elif step.tool != tools.NAME:
        yield step
    elif versions := rules.versions(name := step.input["name"]):
        if step.input.get("change") == "withdraw":
            yield as_step("withdrawn", versions[-1], rules.history(name))
        elif made := next((x for x in versions if x.run == step.run), None):
            before = replace(rules, changes=rules.changes[: rules.changes.index(made)])
            was, after = before.definitions.get(name), exclusions_for(made, before.definitions)
            was = was if was and keeper.is_approved(was) else None
            new = as_step("made", made, before.after(made).history(name), was, after)
            yield replace(step, tool=new.tool, input=new.input)


def _reads(nodes: list[Node], only: str = "") -> set[_Read]:
    """Follow the runs' variables back. A variable or a column rests on what went into it."""

    def read(node: Node, name: str) -> tuple[Node, str, tuple[str, ...]]:
        parts = node.trace.uses_parts
        return node, name, ("", *parts[name]) if name in parts else ()

    waiting = {read(node, name) for node in nodes for name in node.inputs if only in ("", name)}
    seen = set(waiting)
    while waiting:
        reader, name, parts = waiting.pop()
        maker = reader.inputs[name]
        had, made = maker.had.get(name), maker.made[name]
        is_kept = had and all(had.parts.get(x) == made.parts.get(x) for x in parts)
        if parts and is_kept and name in maker.trace.in_place:
            more = {(maker, name, parts)}
        else:
            sources = (maker.trace.sources or {}).get(name, maker.inputs)
            more = {read(maker, each) for each in maker.inputs if each in sources}
        waiting |= more - seen
        seen |= more
    return {(node, name) for node, name, _ in seen}


def _definitions_in(keeper: Keeper, reads: set[_Read]) -> dict[str, Defined]:
    """If several versions were used, the oldest counts, since the answer is then out of date."""
    rules, found = keeper.session.view.rules, dict[str, Defined]()
    for maker in sorted({reader.inputs[name] for reader, name in reads}, key=lambda x: -x.time):
        found |= {each.name: each for each in rules.bound_by(maker.trace)}
    return {each.name: each for each in with_bases(sorted(found), rules.definitions | found)}


def _passes_over(keeper: Keeper, exclusion: Defined, runs: list[Node]) -> bool:
    """Whether the runs read the exclusion's table without it, or show what went round it."""
    reads = _reads(runs)
    is_called, names = exclusion.name in _definitions_in(keeper, reads), {x for _, x in reads}
    if exclusion.language == "sql":
        nodes = {*runs, *(reader.inputs[name] for reader, name in reads)}
        queried = (x.name for node in nodes for x in node.trace.accesses if x.kind == "table")
        tables = map(_unqualified, [*queried, *names])
        return not is_called and _unqualified(exclusion.table) in tables
    table = _table_of(keeper, exclusion, names.union(*(x.trace.writes for x in runs)))
    if not is_called and names & table.names:
        return True
    shown: list[bypassing.Drawn] = []
    for node in sorted(runs, key=lambda x: x.time):
        given = {}
        for name in node.inputs:
            behind = _reads([node], name)
            if exclusion.name in _definitions_in(keeper, behind):
                given[name] = bypassing.KEPT
            elif any(x in table.names or table.file in _files(y.inputs[x], x) for y, x in behind):
                given[name] = bypassing.RAW
        run, store = keeper.session.view.runs.get(node.trace.run), keeper.session.store
        code = store.excerpt(run.id, run.output_start).source if run and not run.erased else ""
        shown += bypassing.shown_by(code, table, given)
    return bypassing.is_bypassed(shown)


def _table_of(keeper: Keeper, exclusion: Defined, variables: set[str]) -> bypassing.GuardedTable:
    parts, name = with_bases([exclusion.name], keeper.in_force), exclusion.table
    columns = set[str]().union(*(columns_in(source(each)) for each in parts))
    # In another notebook, the table may have another name, and that name another table.
    fitting = {x for x in {name, *variables} if columns and columns <= keeper.columns_of(x)}
    is_unfit = bool(columns) and name not in fitting
    if is_unfit and (exclusion.shared or name not in keeper.kernel.namespace):
        return bypassing.GuardedTable(exclusion.name, fitting, columns, fitting)
    makers = keeper.workspace.answers.lineage.writers.get(name, [])
    # Of several files, we cannot tell which has the rows and which are only joined to them.
    files = next(filter(None, (_files(x, name) for x in makers)), set())
    file = min(files) if len(files) == 1 else ""
    return bypassing.GuardedTable(
        exclusion.name, {name}, columns, set() if is_unfit else {name}, file
    )


def _files(maker: Node, name: str) -> set[str]:
    """Return the files that a run read into a variable, in the form that `sources` has them."""
    read = (Path(x.name).name for x in maker.trace.accesses if x.kind == "file" and not x.writes)
    return sources_of_files(read).intersection((maker.trace.sources or {}).get(name, ()))


def _unqualified(table: str) -> str:
    return table.rpartition(".")[2].lower()
