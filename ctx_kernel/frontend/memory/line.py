"""Split a `%memory` line into a command, options and prose. Shell quoting rules do not apply."""

import re
from difflib import get_close_matches

import click

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.memory.commands import memory
from memdir import MemoryDir

_WORD = r"""(?:"[^"]*"|'[^']*'|\S+)"""
_DASHED = re.compile(r"(?<!\S)(?P<dashes>[-–—−]{1,3})(?P<word>[^\W\d][\w-]*)\S*")
_TAKES_A_NAME = ("show", "edit", "share", "forget", "promote", "who")


def arguments_of(line: str) -> list[str]:
    """Options count at either end: a trailing `--private` taken for prose would publish it."""
    action, rest = _first_word(line)
    if not (command := memory.commands.get(action.lower())):
        return line.split()
    options, rest = _without_options(command, rest)
    if re.match(r"--\S", rest):
        return [action, *rest.split()]  # click will report the unknown option
    is_literal = rest.startswith("-- ")
    rest = rest.removeprefix("-- ").strip()
    values = list(_first_word(rest)) if command.name == "edit" else [rest]
    if command.name == "edit":
        more, values[1] = _without_options(command, values[1])
        options += more
    if not is_literal and values[-1] == _unquoted(values[-1]):
        _refuse_stray_option(command, values[-1])
    return [action, *options, "--", *(_unquoted(value) for value in values if value)]


def completions(store: MemoryDir, line: str) -> list[str]:
    """List the completions for the last word of a line that starts with `%memory`."""
    _, *words = re.split(r"\s+", line.lstrip())
    if len(words) <= 1:
        return list(memory.commands)
    command = memory.commands.get(words[0].lower())
    if command and words[-1].startswith("-"):
        return [option.opts[0] for option in _options(command)]
    return [each.id for each in store.memories()] if words[0].lower() in _TAKES_A_NAME else []


def _refuse_stray_option(command: click.Command, text: str) -> None:
    """Refuse an option that is misspelt, misplaced or has a long dash. It must not be saved."""
    names = [option.opts[0].lstrip("-") for option in _options(command)]
    for found in _DASHED.finditer(text):
        near = get_close_matches(found["word"].lower(), names, n=1, cutoff=0.75)
        is_last = found.end() == len(text) and found["dashes"].isascii()
        if near or is_last:
            guess = f"Did you mean --{near[0]}, before or after the text? " if near else ""
            raise CtxError(
                f"Nothing was done, because {found[0]} looks like an option. {guess}"
                "If it is part of the text, put the text in quotes."
            )


def _without_options(command: click.Command, text: str) -> tuple[list[str], str]:
    shapes = [o.opts[0] + ("" if o.is_flag else rf"(?:=|\s+){_WORD}") for o in _options(command)]
    option = "|".join([*shapes, "--help"])
    found: list[str] = []
    at_an_end = re.compile(rf"^(?:{option})(?=\s|$)|(?<=\s)(?:{option})$", re.IGNORECASE)
    while text == _unquoted(text) and (edge := at_an_end.search(text)):
        name, *value = re.split(r"=|\s+", edge[0], maxsplit=1)
        found += [name, *map(_unquoted, value)]
        text = (text[: edge.start()] + text[edge.end() :]).strip()
    return found, text


def _options(command: click.Command) -> list[click.Option]:
    return [each for each in command.params if isinstance(each, click.Option)]


def _first_word(text: str) -> tuple[str, str]:
    found = re.match(rf"\s*({_WORD})(.*)", text, re.DOTALL)
    return (found[1], found[2].strip()) if found else ("", "")


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text
