"""Check an entry of the setting `mcp_servers`, and fill in its environment variables."""

import os
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import regex

from ctx_kernel.errors import CtxError
from ctx_kernel.workspace.tools.registry import TEXT
from memdir.randomness import is_random
from memdir.secrets import environment_secrets, mask_secrets

_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_ENTRY = {
    "type": "object",
    "properties": {
        "type": {"enum": ["stdio", "http", "streamable-http"]},  # Other clients write this key.
        "command": TEXT,
        "args": {"type": "array", "items": {"type": "string"}},
        "env": _STRINGS,
        "cwd": TEXT,
        "url": TEXT,
        "headers": _STRINGS,
    },
    "additionalProperties": False,
}
# Braces nest, because a default may be JSON or another variable.
_VARIABLE = regex.compile(r"\$(?P<escaped>\$)?(?P<braces>\{(?:[^{}]++|(?&braces))*\})")
_ASSIGNMENT = re.compile(r"([\w-]+)[=:] *(.+)")  # --token=x, TOKEN=x, or a header
_WITH_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +(\S+)", re.I)
_URL_PASSWORD = re.compile(r"://[^\s:/]*:([^\s/]+)@")


@dataclass(frozen=True)
class ServerEntry:
    parts: dict[str, Any] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)

    def mask(self, text: str) -> str:
        return mask_secrets(text, [*self.secrets, *environment_secrets()])


def read_entry(name: str, written: Any) -> ServerEntry:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    place = f"mcp_servers[{name!r}]"
    if error := best_match(Draft202012Validator(_ENTRY).iter_errors(written)):
        place += "".join(f"[{key!r}]" for key in error.path)
        # jsonschema's own words would quote the value, which may be a secret.
        wrong_type = error.validator == "type"
        problem = f"it must be of type {error.validator_value}" if wrong_type else error.message
        raise CtxError(f"Skipped {place}. Correct it: {problem}.")
    if ("command" in written) == ("url" in written):
        raise CtxError(f"Skipped {place}. Give it either a command or a url.")
    expander = _Expander(os.environ)
    parts = expander.entry(written)
    if expander.unset:
        first = expander.unset[0]
        raise CtxError(
            f"Skipped {place}: the kernel's environment lacks {', '.join(expander.unset)}. Set "
            f"that, give a default as in ${{{first}:-value}}, or write $${{{first}}} to pass it on."
        )
    return ServerEntry(parts, frozenset(_secrets(parts, expander.used)))


class _Expander:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._own: dict[str, str] = {}
        self._values: Mapping[str, str] = ChainMap(self._own, dict(environment))
        self.used: list[tuple[str, str]] = []
        self.unset: list[str] = []

    def entry(self, written: dict[str, Any]) -> dict[str, Any]:
        parts = dict(written)
        for part in ("env", "headers"):
            if part in parts:
                parts[part] = {key: self._text(x, bare=True) for key, x in parts[part].items()}
        self._own.update(parts.get("env", {}))  # The other parts may use the entry's `env`.
        for part in ("command", "cwd", "url"):
            if part in parts:
                parts[part] = self._text(parts[part])
        if "args" in parts:
            parts["args"] = [self._text(each) for each in parts["args"]]
        return parts

    def _text(self, text: str, bare: bool = False) -> str:
        """Expand ${NAME}, and with `bare` also $NAME. A value is never expanded again."""
        between = os.path.expandvars if bare else str
        pieces, position = [], 0
        for found in _VARIABLE.finditer(text):
            value = found[0][1:] if found["escaped"] else self._value(found[0][2:-1], bare)
            pieces += [between(text[position : found.start()]), value]
            position = found.end()
        return "".join([*pieces, between(text[position:])])

    def _value(self, inside: str, bare: bool) -> str:
        name, has_default, default = inside.partition(":-")
        value = self._values.get(name)
        if has_default and not value:
            value = self._text(default, bare)
        if value is not None:
            self.used.append((name, value))
        elif name not in self.unset:
            self.unset.append(name)
        return value or ""


def _secrets(parts: dict[str, Any], variables: list[tuple[str, str]]) -> Iterator[str]:
    """Yield the values that are secrets, judging by their names and by how random they look."""
    for name, value in [*variables, *_named_values(parts)]:
        if found := _WITH_SCHEME.fullmatch(value):
            name, value = "TOKEN", found[1]
        elif name.lower().endswith(("authorization", "cookie")):
            name, value = "TOKEN", value.rpartition(" ")[2]
        yield from environment_secrets({name: value})
        for password in _URL_PASSWORD.findall(value):
            yield from environment_secrets({"PASSWORD": password})
    for _, value in variables:
        if is_random(value) and not Path(value).is_absolute():
            yield value


def _named_values(parts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from parts.get("env", {}).items()
    yield from parts.get("headers", {}).items()
    for before, text in pairwise(["", *parts.get("args", []), parts.get("url", "")]):
        follows_flag = before.startswith("-") and "=" not in before and not text.startswith("-")
        yield before if follows_flag else "", text
        if assignment := _ASSIGNMENT.fullmatch(text):
            yield assignment[1], assignment[2]
        for name, value in parse_qsl(text.partition("?")[2]):
            yield "API_KEY" if name == "key" else name, value
