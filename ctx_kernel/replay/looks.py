"""Record what a turn only looked at, and notice when a file that it read has changed.

A look at a variable or a file is a step, so that a replay makes it at the same point. The cell does
not show what it found, so the recording holds only a digest of that.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.source import is_same
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.plugins.built_in import BuiltIn
from ctx_kernel.plugins.files import paths
from ctx_kernel.recordings import results
from ctx_kernel.recordings.recording import FILE_LOOKS, Step
from ctx_kernel.session.session import Session
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import ToolContext, printed
from ctx_kernel.workspace.turn import Turn, tools_of
from ctx_kernel.workspace.workspace import Workspace
from memdir.secrets import MASK

_MOST_WATCHED = 2000  # In a folder with more files, only a replay notices a change to the rest.


def steps_of(session: Session, records: list[r.Record]) -> Iterator[Step]:
    """Yield the looks among a turn's records, those that `@` made for its prompt included."""
    for run, tool, given in _tool_runs(session, records):
        if Step(tool, {}).only_looks and not run.failed and MASK not in given:
            yield Step(tool, json.loads(given), run.id, result=results.result_of(session, run))


def other_runs(turn: Turn) -> list[str]:
    """List the cells that were attached to the prompt, and what the web and MCP tools gave."""
    session, tools = turn.context.session, turn.context.tools
    outside = {x.name for x in tools if x.effect == "reads outside" or x.foreign_schema is not None}
    answers = (x for x in turn.records if isinstance(x, r.Answered))
    attached = (run for x in answers if x.call.startswith("attached_") for run in x.runs)
    fetched = (x.id for x, tool, _ in _tool_runs(session, turn.records) if tool in outside)
    return [*(run for run in attached if session.view.runs[run].cell), *fetched]


def among(done: list[Step], looks: list[Step], cited: list[str]) -> list[Step]:
    """Put the looks in their places among the other steps."""
    steps = list(done)
    for look in looks:
        later = (at for at, x in enumerate(steps) if x.run and _number(x) > _number(look))
        steps.insert(next(later, len(steps)), look)
    # A list of files that only led to another step would differ whenever any file was added.
    return [x for x in steps if x.tool != "glob" or x.run in cited or x is steps[-1]]


def trace(turn: Turn, listed: list[str]) -> None:
    """Let lineage know which variables the turn inspected, or read about in their list.

    A file that changed after a step read it counts as written by the turn, as by `edit_file`.
    """
    session, records = turn.context.session, turn.records
    own = [x for x in records if isinstance(x, r.Traced) and x.cell == turn.cell]
    written = {name for x in own for name in x.writes}
    started = turn.context.kernel.cell_started
    had_steps = any(x.cell == turn.cell and x.started != started for x in session.view.traces)
    if had_steps and not own:  # A Run All no longer repeats those of the earlier answer.
        session.record_trace(r.Traced(turn.cell, started, {}))
    now = turn.context.kernel.file_versions() if any(x.versions_read for x in own) else {}
    had = [(y, z) for x in own for y, z in x.versions_read.items() if " " in z and y in now]
    if edited := {label: now[label] for label, then in had if not is_same(then, now[label])}:
        session.record_trace(r.Traced(turn.cell, started, {}, versions_written=edited))
    read = {x.id: [x.inspects] for x in records if isinstance(x, r.Ran) and x.inspects}
    for run, names in (read | {"": listed}).items():
        # A variable that a step wrote is no longer the one that was seen, and has the step's trace.
        if names := sorted(set(names) - written):
            session.record_trace(r.Traced(turn.cell, started, {}, names), run)


class FileWatch:
    """Looks again, unseen by the model, at the project's files that answers rest on."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._found: dict[str, tuple[object, str]] = {}  # the files' stamps and a digest, by look

    def review(self, user: User) -> None:
        store = self._workspace.answers.store
        for entry in {x.cell: x for x in store.standing}.values():  # A cell shows its latest.
            mismatches = dict(entry.mismatches)
            for step in (x for x in entry.recording.steps if x.run in entry.runs):
                key = entry.recording.key_of(step)
                match self.is_as_seen(step, user):
                    case True:
                        mismatches.pop(key, None)
                    case False:
                        mismatches[key] = self._name_of_changed(step)
            if mismatches != entry.mismatches:
                store.put(replace(entry, mismatches=mismatches))

    def is_as_seen(self, step: Step, user: User) -> bool | None:
        """Whether a look at files would give the same now. None if it needs the user's approval."""
        if step.tool not in FILE_LOOKS:
            return None
        context, look = self._context(user), repr((step.tool, step.input))
        try:
            tool = context.tools.checked(step.tool, step.input)
            if not paths.is_inside(context, top := paths.located(context, _path_of(step))):
                return None
            files = islice(paths.walk(context, top), _MOST_WATCHED) if top.is_dir() else [top]
            own = paths.own_notebook(context)
            stats = ((x, x.lstat()) for x in files if x != own)
            stamps = hash(tuple((x, stat.st_mtime_ns, stat.st_size) for x, stat in stats))
            if self._found.get(look, ("", ""))[0] != stamps:
                seen = tool.run(context, **step.input)
                outputs = seen.outputs if isinstance(seen, Execution) else [printed(str(seen))]
                mask = partial(context.session.mask, provenance="file")
                self._found[look] = stamps, results.of_outputs(outputs, mask)[0].exact
        except (CtxError, OSError):
            self._found[look] = None, ""
        return self._found[look][1] == step.result.exact

    def _name_of_changed(self, step: Step) -> str:
        """Return nothing for a file that could not be read, since it may not have changed."""
        digest = self._found[repr((step.tool, step.input))][1]
        return digest and ("the project's files" if _path_of(step) == "." else _path_of(step))

    def _context(self, user: User) -> ToolContext:
        """Leave out the other plugins, since asking for their tools may start a server."""
        tools = tools_of([x for x in self._workspace.plugins if isinstance(x, BuiltIn)], user)
        return replace(self._workspace.context_with(user, tools), replaying=True)


def _tool_runs(session: Session, records: list[r.Record]) -> Iterator[tuple[r.Ran, str, str]]:
    """Yield each run of a tool with the tool's name and its input, which are the run's source."""
    for record in (x for x in records if isinstance(x, r.Ran) and x.origin == "tool"):
        if not (run := session.view.runs[record.id]).erased:
            tool, _, given = session.store.excerpt(run.id, run.output_start).source.partition(" ")
            yield run, tool, given


def _path_of(step: Step) -> str:
    return str(step.input.get("path", "."))


def _number(step: Step) -> int:
    return int(step.run.removeprefix("run-"))
