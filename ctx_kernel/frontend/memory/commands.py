"""Define the memory commands with click. Each command returns the text to show."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from ctx_kernel.answers.catalog import Answers
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.memory import reports
from ctx_kernel.frontend.memory.repeats import Repeats, Said
from ctx_kernel.model.side_jobs import SideModel
from ctx_kernel.plugins.findings.search import Findings
from ctx_kernel.plugins.memory import consolidation, judging, writing
from memdir import Memory, MemoryDir, check, graph, promote, proposal, who
from memdir.changes import ChangeSet
from memdir.fields import Details, tying_more
from memdir.fingerprints import name_of
from memdir.folder import is_index, is_private
from memdir.frontmatter import as_list
from memdir.memory import TYPES
from memdir.store import WriteResult
from memdir.text import slug, words

_MOST_FOUND = 10
_KEY = re.compile(r"(?:^|-)[0-9a-f]{6}$")  # the key of a change or a memory, from any clone
_LONGEST_NAME = 30  # words
_CELL_TRAVELS = (
    "This cell still holds the words, and goes wherever the notebook does. Delete the cell before "
    "you commit or share: the memory stays. The Memory tab and a terminal need no cell."
)
_Command = Callable[..., str]


@dataclass(frozen=True)
class CommandContext:
    """This holds what a command needs from the notebook or the terminal that runs it."""

    store: MemoryDir
    side_model: Callable[[], SideModel]
    open_editor: Callable[[Memory], str]
    source: Details = field(default_factory=Details)
    recalled: frozenset[str] = frozenset()  # the ids of the memories recalled in the latest turn
    cell: str = ""
    said: dict[str, Said] | None = None
    is_cell_known: bool = True  # `cell` is the same after a restart, and in colleagues' copies
    is_inherited: Callable[[], bool] = bool  # whether the line came with the notebook
    answers: Answers | None = None  # those of the kernel's own notebook

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(self.store, self.cell, self.said)

    def warned(self, outcome: str, private: bool) -> str:
        """Add a warning to the outcome of a command, if a cell holds a private memory's words."""
        return f"{outcome}\n{_CELL_TRAVELS}" if private and self.cell else outcome


class _Gone(Exception):
    """This clone lacks the named memory or change. It is shown as text, so that Run All goes on."""


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except _Gone as gone:
            return str(gone)


_shows_private = click.option("--private", is_flag=True, help="Show private memories too.")
_again = click.option("--again", is_flag=True, help="Do it, though it was undone before.")


def _words(name: str, required: bool = True) -> Callable[[_Command], _Command]:
    """Declare an argument that takes all the remaining words, so that it needs no quotes."""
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


@click.group(
    cls=_Group, invoke_without_command=True, context_settings={"token_normalize_func": str.lower}
)
@_shows_private
@click.pass_context
def memory(invocation: click.Context, private: bool) -> str:
    """Project memory. With no command, list it."""
    context: CommandContext = invocation.obj
    if not invocation.invoked_subcommand:
        return reports.overview(context.store, context.recalled, private)
    if private:  # else `--private add …` would publish
        raise click.UsageError(f"Put --private after {invocation.invoked_subcommand}.")
    return ""


@memory.command()
@click.option("--private", is_flag=True, help="Keep it out of git and from colleagues.")
@_again
@_details
@_words("text")
@click.pass_obj
def add(context: CommandContext, /, text: str, private: bool, again: bool, **given: Any) -> str:
    """Remember TEXT, for the team. No model is needed."""
    store = context.store
    private = private or given["type"] == "user"
    if known := context.repeats.of_add(text, private, again, context.is_inherited):
        is_held = any(each.private and each.body == text for each in store.memories())
        return context.warned(known, private and is_held)
    details = writing.details_of(given, store, Path.cwd())
    similar = ", ".join(each.mention for each in store.similar(text))
    written = store.add(text, private=private, **details | context.source)
    resembles = f"\nIt resembles {similar}." if similar else ""
    return context.warned(writing.announcement(written) + resembles, private)


@memory.command()
@_shows_private
@_words("name")
@click.pass_obj
def show(context: CommandContext, name: str, private: bool) -> str:
    """Show one memory, or MEMORY.md as the model gets it."""
    if is_index(name):
        return reports.index(context.store, private or is_private(name))
    return reports.detail(context.store, _named(context, name))


@memory.command()
@_shows_private
@_words("query")
@click.pass_obj
def search(context: CommandContext, query: str, private: bool) -> str:
    """Find memories and findings by their words, best first. `findings` lists the latest."""
    store = context.store
    found = store.search(query, _MOST_FOUND) or [
        each
        for each in store.memories()
        if all(f"-{start}" in f"-{slug(each.body)}" for start in words(query) or ["-"])
    ]
    listed = reports.listing(store, found[:_MOST_FOUND], private)
    findings = Findings(store, context.answers).search(query, _MOST_FOUND)
    told = (f"{x.question}\n  {x.conclusion}\n  {x.byline}" for x in findings)
    listed = "\n\n".join(filter(None, [listed, *told]))
    return listed or "No memory matches. Try other words."


@memory.command()
@click.option("--confirm", is_flag=True, help="It still holds, though stale or contradicted.")
@click.option("--keep", type=click.IntRange(1, 2), help="The version to keep after a merge.")
@click.option("--untie", multiple=True, metavar="FILE", help="A file that it is not about.")
@_again
@_details
@click.argument("topic", metavar="NAME")
@_words("text", required=False)
@click.pass_obj
def edit(
    context: CommandContext,
    /,
    topic: str,
    text: str,
    confirm: bool,
    keep: int | None,
    untie: tuple[str, ...],
    again: bool,
    **given: Any,
) -> str:
    """Replace a memory's text or details. With neither, open it to edit."""
    store, repeats = context.store, context.repeats
    name, text = _name_and_text(context, topic, text)
    chosen = _named(context, name)
    if text and (overtaken := repeats.of_edit(chosen, text, again)):
        return overtaken
    details = writing.details_of(given, store, Path.cwd())
    if not (text or details or confirm or keep or untie):
        return context.open_editor(chosen)
    changes, skipped = [], ""
    if keep and not (skipped := repeats.of_once("keep", chosen, again, context.is_cell_known)):
        written = store.keep(chosen.file, keep - 1)
        chosen, changes = written.memory, [written.change]
    if text or details or untie:
        details = _untying(store, chosen, tying_more(chosen, details), untie)
        written = store.correct(chosen.file, text or None, **details)
        chosen, changes = written.memory, [*changes, written.change]
    if confirm and not (
        skipped := repeats.of_once("confirm", chosen, again, context.is_cell_known)
    ):
        changes.append(writing.confirm(store, chosen.file, rivals=True))
    lines = [reports.changed(x) for x in changes if x.edits]
    if skipped and (store.stale(chosen) or any(chosen in x.memories for x in store.disputes())):
        lines.append(skipped)
    return context.warned(
        "\n".join(lines) or "It says that already.", chosen.private and bool(text)
    )


@memory.command()
@_words("name")
@click.pass_obj
def share(context: CommandContext, name: str) -> str:
    """Move a private memory to the team's files."""
    return _done(context.store.share(_named(context, name).file), "Shared", "is shared already")


@memory.command()
@click.option("--change", metavar="KEY", help="Take back the write that was announced with KEY.")
@_again
@_words("name", required=False)
@click.pass_obj
def forget(context: CommandContext, name: str, change: str | None, again: bool) -> str:
    """Delete a memory, or take back a write."""
    store = context.store
    if bool(name) == bool(change):
        latest = next(store.history(), None)
        hint = latest and f" The latest write is --change {latest.key}: {reports.summary(latest)}."
        raise click.UsageError(f"Give either a NAME or --change KEY.{hint or ''}")
    if change:
        return _undo(store, change.lower())
    if overtaken := context.repeats.of_forget(name, again):
        return overtaken
    return _done(store.forget(_named(context, name).file), "Forgot")


@memory.command("check")
@click.option("--judge", is_flag=True, help="First have the side model compare the memories.")
@_shows_private
@click.pass_obj
def check_and_mend(context: CommandContext, judge: bool, private: bool) -> str:
    """Bring the files up to date, and report what only you can settle."""
    if judge and context.store.verdicts().not_judged():
        side = context.side_model()
        while judging.judge_some(side, context.store):
            pass
        judging.JUDGE.reset(side.session)
    report = check.check(context.store)
    return reports.checked(report.problems, context.store.apply(report.repair), private)


@memory.command()
@click.option("--diff", is_flag=True, help="Show what is proposed, else what was last done.")
@click.option("--accept", is_flag=True, help="Make the proposed changes.")
@click.option("--discard", is_flag=True, help="Drop the proposed changes.")
@click.option("--undo", is_flag=True, help="Take back the last consolidation.")
@_shows_private
@click.pass_obj
def dream(
    context: CommandContext, diff: bool, accept: bool, discard: bool, undo: bool, private: bool
) -> str:
    """Have the side model merge, correct and prune memories."""
    store = context.store
    if diff + accept + discard + undo > 1:
        raise click.UsageError("Give one option at a time.")
    if diff:
        return reports.consolidations(proposal.load(store), _last_dream(store), private)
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
    outcome = reports.changed(change, private) if change.edits else "Nothing needed to change."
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
    return f"Written into {promote.promote(context.store, _named(context, name).file, to)}."


def _named(context: CommandContext, name: str) -> Memory:
    found = context.repeats.named(name)
    if len(found) == 1:
        return found[0]
    if not found and context.repeats.was_named(name):
        raise _Gone(f"{name} has been forgotten.")
    if not found and _KEY.search(name):
        raise _Gone(f"This copy of the folder has no memory {name}, so nothing was done.")
    return context.store.get(name)  # this raises the error for an unknown or ambiguous name


def _name_and_text(context: CommandContext, first: str, rest: str) -> tuple[str, str]:
    """A name needs no quotes: it is the longest run of opening words that names a memory."""
    if " " in first:
        return first, rest
    ends = [word.end() for word in re.finditer(r"\S*\w\S*", rest)][:_LONGEST_NAME]
    splits = ((f"{first} {rest[:end]}", rest[end:].strip()) for end in reversed(ends))
    repeats = context.repeats
    named = (x for x in splits if repeats.named(x[0]) or repeats.was_named(x[0]))
    return next(named, (first, rest))


def _untying(store: MemoryDir, memory: Memory, details: Details, files: tuple[str, ...]) -> Details:
    """Take files out of the memory's data. They may be named from here or from the project."""
    if not files:
        return details
    project = store.path.parent
    gone = {name_of(project, folder / file) for file in files for folder in (project, Path.cwd())}
    tied = details.get("data", list(memory.data))
    return details | Details(data=[file for file in tied if name_of(project, file) not in gone])


def _done(written: WriteResult, verb: str, otherwise: str = "") -> str:
    if not written.change.edits:
        return f"{written.memory.mention} {otherwise}."
    return " ".join([f"{verb} {written.memory.mention}.", *reports.afterword(written.change)])


def _undo(store: MemoryDir, key: str) -> str:
    undone = set()
    for change in store.history():
        if change.key == key and change.id in undone:
            return f"{key} has been taken back already."
        if change.key == key:
            return f"Took back: {reports.summary(change)}\n\n{reports.changed(store.undo(change))}"
        undone.add(change.undoes)
    missing = f"No change {key} was made in this copy of the folder. Use git for the others."
    raise _Gone(missing) if _KEY.search(key) else CtxError(missing)


def _last_dream(store: MemoryDir) -> ChangeSet | None:
    undone = set()
    for change in store.history():
        if change.kind == "consolidate" and change.id not in undone:
            return change
        undone.add(change.undoes)
    return None
