"""Read and edit YAML front matter one key at a time.

People write front matter that is not quite YAML. When each key is handled alone, a mistake in one
field spoils no other, and an edit leaves the other keys, their order and the comments as they were.
"""

import datetime
import re
from collections.abc import Mapping
from typing import Any

from memdir.text import one_line, plain, trim

_KEY = r"[\"']?([^\W\d][\w -]*?)[\"']?[ \t]*:"
_FRONT_MATTER = re.compile(
    rf"\s*---[ \t]*\n(?P<block>(?:[ \t]*\n|#[^\n]*\n)*(?:{_KEY}.*?\n)??)"
    r"(?:---|\.\.\.)[ \t]*(?:\n|\Z)",
    re.S,
)
_ENTRY = re.compile(rf"^{_KEY}(.*\n(?:\n*(?:[ \t]|- ).*\n)*)", re.M)
_SIMPLE = re.compile(r" *(?:\w[^#\n]*|\[[\w ,-]*\] *)\n")
_PROSE_KEYS = {"name", "title", "description"}  # in these, `: `, ` #` and `[` are just text


def split(text: str) -> tuple[str, str]:
    """Return the front matter without its `---` lines (empty if there is none), and the body."""
    text = plain(text)
    match = _FRONT_MATTER.match(text)
    block, body = (match["block"], text[match.end() :]) if match else ("", text)
    return block, trim(body)


def read(block: str) -> dict[str, Any]:
    """Return the fields by lower-case key. Scalars stay strings, so `no` and `1.10` survive."""
    entries = _ENTRY.findall(block)
    fields = {key.lower(): _value(key.lower(), source) for key, source in entries}
    nested = fields.get("metadata")  # where Claude Code keeps `type`
    if isinstance(nested, dict):
        return {key.lower(): value for key, value in nested.items()} | fields
    return fields


def entries(block: str) -> dict[str, str]:
    """Return each field's lines as they are written, by lower-case key."""
    return {entry[1].lower(): entry[0] for entry in _ENTRY.finditer(block)}


def write(block: str, fields: Mapping[str, object], body: str) -> str:
    """Build a file from `block`, with `fields` set in it, and `body`. None removes a field."""
    import yaml

    def entry(key: str) -> str:
        if (value := fields[key]) is None:
            return ""
        inline = None if isinstance(value, list) else False
        return yaml.safe_dump(
            {key: value}, allow_unicode=True, default_flow_style=inline, width=float("inf")
        )

    present = entries(block)
    block = _ENTRY.sub(lambda m: entry(m[1].lower()) if m[1].lower() in fields else m[0], block)
    block += "".join(entry(key) for key in fields if key not in present)
    return f"---\n{block}---\n\n{body}\n"


def as_list(value: object) -> tuple[str, ...]:
    """Return the distinct items of a list, or of comma-separated text."""
    if not value:
        return ()
    items = value.strip("[]").split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    cleaned = (one_line(item) for item in items if isinstance(item, str))
    return tuple(dict.fromkeys(filter(None, cleaned)))


def as_table(value: object) -> dict[str, str]:
    """Return a mapping with text for its values. The items of a list get empty ones."""
    if isinstance(value, dict):
        return {key: str(item) for key, item in value.items()}
    return dict.fromkeys(as_list(value), "")


def as_date(text: str) -> datetime.date | None:
    """Only year-first dates count: 01/02/2026 could be either of two days."""
    match = re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text)
    try:
        return datetime.date(*map(int, match.groups())) if match else None
    except ValueError:
        return None


def _value(key: str, source: str) -> Any:
    text = one_line(source)
    if text in ("~", "null"):
        return ""
    if key in _PROSE_KEYS and not text.startswith(("'", '"', "|", ">")):
        return text
    if _SIMPLE.fullmatch(source):  # most values are simple, and the YAML parser is slow
        return text[1:-1].split(",") if text.startswith("[") else text

    import yaml

    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return yaml.load(f"value: {source.expandtabs(2)}", loader)["value"]
    except yaml.YAMLError:
        return text
