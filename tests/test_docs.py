"""The reference lists what the code has, and the docs' links lead somewhere."""

import re

import click
import pytest

from ctx_kernel.cli.main import main
from ctx_kernel.frontend.commands import agent, compact, context, rewind
from ctx_kernel.frontend.memory.commands import memory
from ctx_kernel.settings import CtxKernel
from tests.conftest import REPOSITORY

REFERENCE = (REPOSITORY / "docs/reference.md").read_text("utf-8")


def table(heading):
    """The rows under it, each as the code spans in its first two columns."""
    section = REFERENCE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*?) \|(?!.*\n\|--)", section, re.MULTILINE)
    return [[re.findall("`(.*?)`", column) for column in row] for row in rows]


def test_settings():
    settings = CtxKernel()
    actual = {name: [repr(getattr(settings, name))] for name in settings.traits(config=True)}
    assert {name: default for [name], default in table("Settings")} == actual


def test_magics():
    rows = table("Magics")
    options = {name.split()[0] for names, _ in rows for name in names if name.startswith("--")}
    assert options == agent.AGENT_OPTIONS.keys()
    assert {name: set(words) for [name, *_], words in rows if name.startswith("%")} == {
        "%compact": compact.OPTIONS.keys(),
        "%rewind": rewind.OPTIONS.keys(),
        "%context": context.ACTIONS.keys() - {""} | {"rules", "tasks"},
        "%memory": memory.commands.keys(),
    }


def test_commands():
    listed = {name: {x for x in options if x[0] == "-"} for [name], options in table("Commands")}
    assert listed == {
        name: {option.opts[0] for option in command.params if isinstance(option, click.Option)}
        for name, command in main.commands.items()
    }


@pytest.mark.parametrize(
    "page", [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")], ids=lambda page: page.name
)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
