"""Reach the free text in a record, wherever its kind keeps it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.records import Block, Record

_AnyRecord = TypeVar("_AnyRecord", bound=Record)
Rewording = Callable[[str], str]


def with_texts(record: _AnyRecord, change: Rewording, code: Rewording | None = None) -> _AnyRecord:
    """Apply `change` to each text of a record. `code`, if given, is used for a call's code."""

    def changed(name: str) -> Any:
        value = getattr(record, name)
        if name not in ("blocks", "content"):
            return strings(value, change)
        blocks = [_block(block, change, code or change) for block in value]
        # Thinking is signed against what precedes it, and is mostly encrypted.
        return value if blocks == value else without_thinking(blocks)

    return replace(record, **{name: changed(name) for name in record.TEXTS})


def texts_of(record: Record) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    with_texts(record, note)
    return found


def strings(value: Any, change: Rewording) -> Any:
    """Apply `change` to every string in JSON-like data, except the keys."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Access):
        return replace(value, name=change(value.name), database=change(value.database))
    if isinstance(value, dict):
        return {key: strings(each, change) for key, each in value.items()}
    return [strings(each, change) for each in value] if isinstance(value, list) else value


def without_thinking(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if "thinking" not in block["type"]]


def _block(block: Block, change: Rewording, code: Rewording) -> Block:
    if block["type"] == "text":
        return block | {"text": change(block["text"])}
    if block["type"] == "tool_use":
        given = block["input"].items()
        return block | {"input": {k: strings(x, code if k == "code" else change) for k, x in given}}
    if block.get("thinking"):  # If this changes, the thinking is dropped.
        return block | {"thinking": change(block["thinking"])}
    return block
