"""Options come first on a magic's line. What follows is prose, so no shell rules apply to it."""

import re

from ctx_kernel.errors import CtxError

_OPTION = re.compile(r"(--[^\s=]*)[=\s]*")
_VALUE = re.compile(r"""(?!--)("[^"]*"|'[^']*'|\S+)\s*""")  # quoted, if it has spaces
FOR_A_SUBAGENT = {
    "--background": "",
    "--isolation": "worktree|remote",
    "--cwd": "DIR",
    "--variables": "A,B",
    "--bring-back": "A,B",
}
AGENT_OPTIONS = {"--model": "M", "--yes": "", "--plan": "", "--fresh": "", "--by": "NAME"}
AGENT_OPTIONS |= FOR_A_SUBAGENT


def split_options(magic: str, line: str, takes: dict[str, str]) -> tuple[dict[str, list[str]], str]:
    """Split a line into options and prose. `takes` names their values: `{"--snip": "A B"}`."""
    options: dict[str, list[str]] = {}
    rest = line.strip()
    while found := _OPTION.match(rest):
        name, rest = found[1].lower(), rest[found.end() :]
        if name == "--":
            break
        if name not in takes:
            usage = ", ".join(f"{option} {values}".strip() for option, values in takes.items())
            raise CtxError(f"{magic} has no option {found[1]}. It has {usage}.")
        options[name] = []
        for _ in takes[name].split():
            if not (value := _VALUE.match(rest)):
                raise CtxError(f"{name} is incomplete. Write it as {name} {takes[name]}.")
            options[name].append(value[1].strip("\"'"))
            rest = rest[value.end() :]
    return options, rest


def turn_number(word: str, example: str) -> int:
    number = word.lower().removeprefix("turn").lstrip("- ")
    if not number.isdecimal() or not int(number) or word.startswith("-"):
        raise CtxError(
            f"{word!r} is not a turn. Use the numbers in the footers, as in `{example}`."
        )
    return int(number)
