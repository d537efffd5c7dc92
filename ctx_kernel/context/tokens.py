"""Measure the view: the size that the server last reported, plus an estimate of what came since."""

import json
import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from ctx_kernel.context import clear
from ctx_kernel.context.items import Item, Result, UserMessage
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import Block, Measured

# Characters divided by four would miss half of a numeric table's tokens.
_TOKEN_LIKE = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|\s{2,16}|\n| (?=\d)|[^\s]")
_BLOCK_OVERHEAD = 8
_CALL_OVERHEAD = 20


def rough_count(text: str) -> int:
    return len(_TOKEN_LIKE.findall(text))


class Meter:
    """Estimates sizes in the server's tokens, by the ratio that its last report showed."""

    def __init__(self, count: Callable[[str], int] = rough_count) -> None:
        self._count = lru_cache(maxsize=1024)(count)
        self._weight = lru_cache(maxsize=8192)(self._weigh)

    def text(self, view: View, text: str) -> int:
        return math.ceil(self._count(text) * view.ratio)

    def content(self, view: View, content: list[Block]) -> int:
        return self._total(view, *self._blocks(content))

    def items(self, view: View, items: Iterable[Item | Result]) -> int:
        return self._total(view, *self._items(items))

    def instructions(self, view: View) -> int:
        return self._total(view, self._instructions(view), 0)

    def size(self, view: View) -> int:
        if view.measured is None:
            return self.instructions(view) + self.items(view, view.items)
        position, tokens = view.measured
        return tokens + self.items(view, view.since(position + 1))

    def measure(self, view: View, reported: int, server_cleared: int) -> Measured:
        """Calibrate against the size reported for a request made from this view."""
        counted, exact = self._items(view.items)
        gone, gone_exact = self._items(clear.clearable(view)[:server_cleared])
        counted, exact = counted - gone + _CALL_OVERHEAD * server_cleared, exact - gone_exact
        ratio = (reported - exact) / (counted + self._instructions(view))
        return Measured(reported, round(min(3.0, max(0.7, ratio)), 3), server_cleared)

    def fitting(self, view: View, parts: list[str], tokens: int) -> list[str]:
        """Return as many of the first parts as fit in `tokens`."""
        for count, part in enumerate(parts):
            if (tokens := tokens - self.text(view, part) - 1) < 0:
                return parts[:count]
        return parts

    def cut(self, view: View, text: str, tokens: int) -> str:
        """Return the start of the text that fits in `tokens`."""
        while text and (size := self.text(view, text)) > tokens:
            text = text[: len(text) * max(tokens, 0) // (size + 1)]
        return text

    def _total(self, view: View, counted: int, exact: int) -> int:
        return math.ceil(counted * view.ratio) + exact

    def _instructions(self, view: View) -> int:
        tools = json.dumps(view.tools_in_prompt())
        return self._count(view.instructions.system) + self._count(tools)

    def _items(self, items: Iterable[Item | Result]) -> tuple[int, int]:
        counted, exact = zip((0, 0), *map(self._weight, items), strict=True)
        return sum(counted), sum(exact)

    def _weigh(self, item: Item | Result) -> tuple[int, int]:
        if isinstance(item, UserMessage | Result):
            return self._blocks(item.content)
        counted, exact = self._blocks(item.blocks + [b for x in item.results for b in x.content])
        if not item.thinking_tokens:  # A local server sends its thinking as text, with no count.
            counted += sum(self._count(block.get("thinking", "")) for block in item.blocks)
        return counted, exact + item.thinking_tokens

    def _blocks(self, blocks: list[Block]) -> tuple[int, int]:
        """Return the tokens that we estimate, and the tokens that are known exactly."""
        counted = exact = 0
        for block in blocks:
            match block["type"]:
                case "text":
                    counted += self._count(block["text"]) + _BLOCK_OVERHEAD
                case "tool_use":
                    counted += sum(self._count(str(value)) for value in block["input"].values())
                    counted += _CALL_OVERHEAD
                case "image":
                    exact += math.ceil(block["width"] / 28) * math.ceil(block["height"] / 28)
        return counted, exact
