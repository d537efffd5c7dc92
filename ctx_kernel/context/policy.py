"""Decide when to clear old outputs, and whether a compaction is worth having."""

from ctx_kernel.context import clear
from ctx_kernel.context.items import Result
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import Cleared, Rewrite

_MOST_OLD_IMAGES = 40  # A request may hold 100 images, and 32 MB.


def cache_is_warm(view: View, now: float) -> bool:
    return now - view.last_sent_at < view.sent_life


def cache_holds(view: View, now: float) -> bool:
    """Whether the next request will find the last one in the cache."""
    if view.measured is None or not cache_is_warm(view, now):
        return False
    # The API drops the cached messages when a request without images is followed by one with.
    unread = clear.unread(view)
    plots = [x for x in clear.clearable(view)[view.server_cleared :] if x.images]
    return not plots or plots[0].call not in unread


def routine_clearing(view: View, meter: Meter, now: float) -> Cleared | None:
    """Each clearing costs a cache write, so wait for a large batch, or for a cache that is gone."""
    older, unread = clear.clearable(view)[: -clear.KEEP_NEWEST], clear.unread(view)
    hidden = older[: view.server_cleared]
    pending = [result for result in older[view.server_cleared :] if not result.cleared]

    # What the server clears is still uploaded every time, so at some point we take over.
    is_heavy = (
        meter.items(view, hidden) >= view.profile.budget
        or sum(result.images for result in older if result.call not in unread) >= _MOST_OLD_IMAGES
    )
    if not is_heavy:
        if not cache_is_warm(view, now):
            batch = view.sizes.cold_batch
        elif not view.server_clears:
            batch = view.sizes.clear_batch
        elif hidden and any(result.call in unread for result in pending):
            batch = view.sizes.server_batch * 3 // 4  # Act before the server takes unread results.
        else:
            return None
        if meter.items(view, pending) < batch:
            return None
    return old_outputs(view, meter)


def old_outputs(view: View, meter: Meter) -> Cleared | None:
    older, unread = clear.clearable(view)[: -clear.KEEP_NEWEST], clear.unread(view)
    hidden = older[: view.server_cleared]
    stale = [x for x in older[view.server_cleared :] if not x.cleared and x.call not in unread]
    # Errors keep the model from repeating itself: they go only when they are the bulk.
    bulk = [result for result in stale if result.images or not _is_error(view, result)]
    chosen = bulk if meter.items(view, bulk) * 2 >= meter.items(view, stale) else stale
    calls = [result.call for result in hidden + chosen if not result.cleared]
    return Cleared(calls) if calls or hidden else None


def full_clearing(view: View) -> Cleared:
    unread = clear.unread(view)
    older = clear.clearable(view)[: -clear.KEEP_NEWEST]
    return Cleared([x.call for x in older if not x.cleared and x.call not in unread])


def frees_enough(view: View, meter: Meter, rewrite: Rewrite, limit: int) -> bool:
    """Require a margin, since landing just under the limit would soon mean another rewrite."""
    return meter.size(view.after(rewrite)) <= limit * 0.85


def pins_without_room(view: View, meter: Meter) -> list[str]:
    """List the oldest pinned runs that no longer fit, as after the budget has shrunk a lot."""
    room, runs = view.sizes.pins * 3 // 2, list(view.pins)
    while runs and (room := room - meter.content(view, view.pins[runs[-1]])) >= 0:
        runs.pop()
    return runs


def looks_truncated(view: View, meter: Meter, reported: int, server_cleared: int) -> bool:
    """Some servers silently drop the oldest messages. The reported size then grows too little."""
    before = view.measured[1] if view.measured else 0
    least = before + 0.3 * (meter.size(view) - before)
    if reported >= least or server_cleared != view.server_cleared:
        return False
    # Many servers leave out the thinking of earlier turns, and that is no loss.
    thinkers = [reply for reply in view.replies() if reply.thinks]
    without = [item.without_thinking() for item in thinkers]
    return reported < least - meter.items(view, thinkers) + meter.items(view, without)


def _is_error(view: View, result: Result) -> bool:
    return result.is_error or any(view.runs[run].failed for run in result.runs if run in view.runs)
