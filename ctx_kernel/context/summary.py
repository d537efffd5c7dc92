"""Rung 5: compact from a summary, or with none when no model can write one."""

import re
from dataclasses import replace

from ctx_kernel.context import policy, restore
from ctx_kernel.context.items import Item
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import Compacted

_ANALYSIS = re.compile(r"<analysis>.*?</analysis>", re.DOTALL | re.IGNORECASE)
_SUMMARY = re.compile(r"<summary>(.*)</summary>", re.DOTALL | re.IGNORECASE)


def summary_in(reply: str) -> str:
    """Return the summary in a reply, or "" if it is missing or incomplete."""
    found = _SUMMARY.search(_ANALYSIS.sub("", reply))
    return found[1].strip() if found else ""


def compaction(view: View, meter: Meter, summary: str, live: dict[str, str]) -> Compacted:
    sizes = view.sizes
    tail = _tail(view, meter, min(sizes.shortest_tail, meter.size(view) // 5))
    summary = restore.shortened(view, meter, summary, sizes.summary)
    body = f"The session so far:\n<summary>\n{summary}\n</summary>"
    compacted = restore.compacted(view, meter, "summary", body, tail, live, sizes.threshold)
    return replace(compacted, summary=summary)


def fallback(view: View, meter: Meter, limit: int, live: dict[str, str]) -> Compacted:
    """Drop old steps. Keep the longest tail that frees enough, or else the newest step alone."""
    body = "No summary could be written, so the oldest steps were simply dropped."
    if account := latest_account(view):
        body += f" This account of them may be behind:\n\n{account}"

    def keeping(tail: list[Item]) -> Compacted:
        return restore.compacted(view, meter, "fallback", body, tail, live, limit)

    longest = min(view.sizes.longest_tail, limit // 2)
    for tokens in (longest, longest // 4):
        tail = _tail(view, meter, tokens)
        if tail and policy.frees_enough(view, meter, dropped := keeping(tail), limit):
            return dropped
    dropped = keeping(view.items[-1:])
    return dropped if meter.size(view.after(dropped)) <= limit else keeping([])


def latest_account(view: View) -> str:
    """Return the notes or the last summary, whichever covers more of the session."""
    return max(view.notes, view.summary, key=lambda account: account.through).text


def without_oldest(rounds: list[str], sizes: list[int], excess: int) -> list[str]:
    """Drop the oldest rounds to free `excess` tokens, or a fifth of them if that is unknown."""
    if excess <= 0:
        return rounds[max(1, len(rounds) // 5) :]
    dropped = 0
    while excess > 0 and dropped < len(rounds):
        excess -= sizes[dropped]
        dropped += 1
    return rounds[dropped:]


def _tail(view: View, meter: Meter, tokens: int) -> list[Item]:
    items = view.swept().items
    start = len(items)
    while start and (tokens := tokens - meter.items(view, [items[start - 1]])) >= 0:
        start -= 1
    return items[start:]
