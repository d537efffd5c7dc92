"""Read from the journal when the loop's latest requests were sent, and how they were billed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctx_kernel.journal import records as r


@dataclass(frozen=True)
class Exchange:
    at: float
    billed: r.Billed
    rewrites: tuple[r.Record, ...]  # what has changed the view between this request and the next


def latest(records: Sequence[r.Record], count: int) -> list[Exchange]:
    """List the latest requests, oldest first. A request that got no reply is left out."""
    found: list[Exchange] = []
    rewrites: list[r.Record] = []
    for record in reversed(records):
        if isinstance(record, r.Rewrite | r.Profile | r.SystemPrompt):
            rewrites.append(record)
        elif isinstance(record, r.Billed) and isinstance(sent := records[record.sent], r.Sent):
            if sent.source in ("agent", "subagent") and not sent.task:
                found.append(Exchange(sent.at, record, tuple(rewrites)))
                rewrites = []
            if len(found) == count:
                break
    return found[::-1]
