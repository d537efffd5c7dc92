"""Tell from a server's reports that it does not clear or cache as the ladder assumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ctx_kernel.context import clear, pace
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal import records as r

_PLACEHOLDER_TOKENS = 30
_LEAST_CACHED = 5000  # Every model caches a request of this size.
_MISSES_IN_A_ROW = 5
_REQUESTS = 50  # This many requests are enough to hold two pauses.
_MARGIN_SECONDS = 30  # Our clock starts a little before the server's.


@dataclass(frozen=True)
class Surprise:
    warning: str
    give_up: str = ""  # the field of `Profile` to switch off


SLIDES = Surprise(
    "The server clears old outputs a few at a time, and each time costs a write to the prompt "
    "cache. ctx-kernel now clears them itself, in batches.",
    "clears",
)
NEVER_CLEARS = Surprise(
    "The server was asked to clear old outputs, and does not. ctx-kernel now clears them itself.",
    "clears",
)
NEVER_READS = Surprise(
    "The server bills for writing to its prompt cache, but never reads from it. Requests no "
    "longer ask for the cache.",
    "caches",
)
NO_CACHE_FIGURES = Surprise(
    "The server reports no use of its prompt cache. If a gateway drops cache_control, a long "
    "session costs several times as much."
)
NO_HOUR = Surprise(
    "The server does not keep its prompt cache for an hour when asked to. Requests now ask for "
    "five minutes.",
    "hour_cache",
)


def in_clearing(view: View, meter: Meter, server_cleared: int) -> Surprise | None:
    """Check the server's clearing. `view` is the view from which the request was made."""
    if not clear.is_left_to_server(view):
        return None
    sizes, older = view.sizes, clear.clearable(view)
    # The margins are wide because our count is an estimate.
    newly = older[view.server_cleared : server_cleared]
    if view.server_cleared and newly and meter.items(view, newly) < sizes.server_batch / 3:
        return SLIDES
    left = older[server_cleared : -clear.KEEP_NEWEST]
    overdue = meter.items(view, left) - _PLACEHOLDER_TOKENS * len(left)
    return NEVER_CLEARS if overdue > sizes.server_trigger * 1.25 else None


def in_caching(view: View, records: Sequence[r.Record]) -> Surprise | None:
    if not (view.profile.caches and (newest := pace.latest(records, 1))):
        return None
    billed = newest[0].billed
    if view.sent_life == r.ONE_HOUR and billed.cache_write_tokens > billed.hour_write_tokens:
        return NO_HOUR
    if billed.cache_read_tokens:
        return None
    # Each pair is a request and the next, which should have found what the first one wrote.
    pairs = [
        (later.at - first.at + _MARGIN_SECONDS, first.billed, later.billed)
        for first, later in pairwise(pace.latest(records, _REQUESTS))
        if not first.rewrites and first.billed.context_tokens >= _LEAST_CACHED
    ]
    soon = [later for pause, _, later in pairs if pause < r.FIVE_MINUTES][-_MISSES_IN_A_ROW:]
    if len(soon) == _MISSES_IN_A_ROW and not any(later.cache_read_tokens for later in soon):
        return NEVER_READS if billed.cache_write_tokens else NO_CACHE_FIGURES
    lapses = [
        not later.cache_read_tokens
        for pause, first, later in pairs
        if first.hour_write_tokens and r.FIVE_MINUTES < pause < r.ONE_HOUR
    ]
    return NO_HOUR if lapses[-2:] == [True, True] else None
