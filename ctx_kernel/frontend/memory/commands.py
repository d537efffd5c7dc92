"""Each command returns the text to show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from ctx_kernel.agent.memory import consolidation, writing
from ctx_kernel.agent.memory.side import SideModel
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.memory import reports
from ctx_kernel.frontend.memory.repeats import forgotten_already, known_already
from memdir import Memory, MemoryDir, check, graph, promote, proposal, who
from memdir.changes import ChangeSet
from memdir.fields import Details
from memdir.folder import is_index
from memdir.memory import TYPES, as_list
from memdir.store import Written

_MOST_FOUND = 10
_Command = Callable[..., str]


@dataclass(frozen=True)
class CommandContext:
    """What a command may use, in a notebook or a terminal."""

    store: MemoryDir
    side_model: Callable[[], SideModel]
    open_editor: Callable[[Memory], str]
    source: Details = field(default_factory=Details)
    recalled: frozenset[str] = frozenset()  # in the latest turn


def _words(name: str, required: bool = True) -> Callable[[_Command], _Command]:
    """An argument that needs no quotes."""
    return click.argument(name, nargs=-1, required=required, callback=lambda *a: " ".join(a[-1]))


def _details(command: _Command) -> _Command:
    for option in (
        click.option("--data", multiple=True, metavar="FILE", help="A file that it is about."),
        click.option("--tags", metavar="A,B", callback=lambda *given: as_list(given[-1])),
        click.option("--type", type=click.Choice(TYPES, case_sensitive=False)),
        click.option("--name"),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True, context_settings={"token_normalize_func": str.lower})
@click.pass_context
def memory(invocation: click.Context) -> str:
    """Project memory. With no command, list it."""
    context: CommandContext = invocation.obj
    return (
        "" if invocation.invoked_subcommand else reports.overview(context.store, context.recalled)
    )


@memory.command()
@click.option("--private", is_flag=True, help="Keep it out of git and from colleagues.")
@_details
@_words("text")
@click.pass_obj
def add(context: CommandContext, /, text: str, private: bool, **given: Any) -> str:
    """Remember TEXT, for the team. No model is needed."""
    store = context.store
    if known := known_already(store, text, private or given["type"] == "user"):
        return known
    details = writing.details_of(given, store, Path.cwd())
    similar = ", ".join(each.id for each in store.similar(text))
    written = store.add(text, private=private, **details | context.source)
    announcement = writing.announcement(written)
    return f"{announcement}\nIt resembles {similar}." if similar else announcement


@memory.command()
@_words("name")
@click.pass_obj
def show(context: CommandContext, name: str) -> str:
    """Show one memory, or MEMORY.md as the model gets it."""
    if is_index(name):
        index = context.store.index()
        return index.text + index.warning or "The index is empty."
    return reports.detail(context.store, context.store.get(name))


@memory.command()
@_words("query")
@click.pass_obj
def search(context: CommandContext, query: str) -> str:
    """Find memories by their words and tags, best first."""
    found = context.store.search(query, _MOST_FOUND)
    return reports.listing(context.store, found) if found else "No memory matches. Try other words."


@memory.command()
@_details
@click.argument("topic", metavar="NAME")
@_words("text", required=False)
@click.pass_obj
def edit(context: CommandContext, /, topic: str, text: str, **given: Any) -> str:
    """Replace a memory's text or details. With neither, open it to edit."""
    details = writing.details_of(given, context.store, Path.cwd())
    if not (text or details):
        return context.open_editor(context.store.get(topic))
    written = context.store.update(topic, text or None, **details)
    return reports.changed(written.change) if written.change.edits else "It says that already."


@memory.command()
@_words("name")
@click.pass_obj
def share(context: CommandContext, name: str) -> str:
    """Move a private memory to the team's files."""
    return _done(context.store.share(name), "Shared", "is shared already")


@memory.command()
@click.option("--change", metavar="KEY", help="Take back the write that was announced with KEY.")
@_words("name", required=False)
@click.pass_obj
def forget(context: CommandContext, name: str, change: str | None) -> str:
    """Delete a memory, or take back a write."""
    store = context.store
    if bool(name) == bool(change):
        latest = next(store.history(), None)
        hint = f" The latest write is --change {latest.key}: {latest.summary}." if latest else ""
        raise click.UsageError(f"Give either a NAME or --change KEY.{hint}")
    if change:
        return _undo(store, change.lower())
    if forgotten_already(store, name):
        return f"{name} is forgotten already."
    return _done(store.forget(name), "Forgot")


@memory.command("check")
@click.pass_obj
def check_and_mend(context: CommandContext) -> str:
    """Find and mend unlisted files, dead links and merge conflicts."""
    report = check.check(context.store)
    return reports.checked(report.problems, context.store.apply(report.repair))


@memory.command()
@click.option("--diff", is_flag=True, help="Show what is proposed, else what was last done.")
@click.option("--accept", is_flag=True, help="Make the proposed changes.")
@click.option("--discard", is_flag=True, help="Drop the proposed changes.")
@click.option("--undo", is_flag=True, help="Take back the last consolidation.")
@click.pass_obj
def dream(context: CommandContext, diff: bool, accept: bool, discard: bool, undo: bool) -> str:
    """Have the side model merge, correct and prune memories."""
    store = context.store
    if diff + accept + discard + undo > 1:
        raise click.UsageError("Give one option at a time.")
    if diff:
        return reports.consolidations(proposal.load(store), _last_dream(store))
    if accept:
        return reports.changed(proposal.accept(store))
    if discard:
        proposal.discard(store)
        return "Nothing is proposed now."
    if undo:
        if not (last := _last_dream(store)):
            raise CtxError("There is no consolidation to undo in this copy of the folder.")
        return _undo(store, last.key)
    if not store.memories():
        return "There are no memories to consolidate."
    change = consolidation.Consolidation(context.side_model(), store).now()
    outcome = reports.changed(change) if change.edits else "Nothing needed to change."
    return "\n".join([outcome, *consolidation.suggestions(store)])


@memory.command("graph")
@click.pass_obj
def draw(context: CommandContext) -> str:
    """Draw shared topics with their links, tags, authors and data."""
    return graph.graph(context.store) or "There are no shared memories to draw."


@memory.command("who")
@_words("topic")
@click.pass_obj
def rank(context: CommandContext, topic: str) -> str:
    """Rank who knows about TOPIC, by the shared memories they wrote."""
    return reports.experts(who.who(context.store, topic))


@memory.command("promote")
@click.option("--to", default="docs/knowledge.md", show_default=True, metavar="FILE")
@_words("name")
@click.pass_obj
def copy_to_docs(context: CommandContext, name: str, to: str) -> str:
    """Copy a shared memory into the project's docs."""
    return f"Written into {promote.promote(context.store, name, to)}."


def _done(written: Written, verb: str, otherwise: str = "") -> str:
    if not written.change.edits:
        return f"{written.memory.id} {otherwise}."
    return " ".join([f"{verb} {written.memory.id}.", *reports.afterword(written.change)])


def _undo(store: MemoryDir, key: str) -> str:
    undone = set()
    for change in store.history():
        if change.key == key and change.id in undone:
            return f"{key} has been taken back already."
        if change.key == key:
            return f"Took back: {change.summary}\n\n{reports.changed(store.undo(change))}"
        undone.add(change.undoes)
    raise CtxError(f"No change {key} was made in this copy of the folder. Use git for the others.")


def _last_dream(store: MemoryDir) -> ChangeSet | None:
    undone = set()
    for change in store.history():
        if change.kind == "consolidate" and change.id not in undone:
            return change
        undone.add(change.undoes)
    return None
