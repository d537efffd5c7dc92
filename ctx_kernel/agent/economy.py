"""Choose the cache's life, and when to shrink the view early, by what each is expected to cost.

The next requests are expected to come as the latest did, with the same pauses between them.
"""

import time
from collections.abc import Sequence
from itertools import pairwise
from types import UnionType

from ctx_kernel.context import clear, pace, policy
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal import records as r
from ctx_kernel.model.catalog import Prices
from ctx_kernel.model.connection import Connection
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel

# Freeing fewer tokens is not worth an announcement, nor the risk that the model misses them.
LEAST_FREED = 20_000
RENEW_EARLY_SECONDS = 30
_REQUESTS = 100  # The pace is taken from this many requests.
_READ_AGAIN = 0.1  # the assumed share of outputs that the model fetches back
_CALL_TOKENS = 100  # the tokens that the model writes to fetch one output back


class Economy:
    """Costs are in millionths of a dollar, since prices are per million tokens."""

    def __init__(
        self, records: Sequence[r.Record], prices: Prices, now: float, kept_warm: float, early: bool
    ) -> None:
        """`kept_warm` is for how many seconds of a pause the user has the cache renewed.

        `early` says whether the user allows the view to shrink for the sake of the bill alone.
        """
        self._early = early
        self._prices, self._now, self._kept_warm = prices, now, kept_warm
        self._past = pace.latest(records, _REQUESTS)
        self._pauses = [b - a for a, b in pairwise([*(x.at for x in self._past), now])]

    @classmethod
    def of(cls, session: Session, connection: Connection, settings: CtxKernel) -> "Economy | None":
        """Return None if there is no cache to pay for, or its price is unknown."""
        profile = session.view.profile
        prices = profile.caches and connection.prices(profile.model, session.size())
        if not (prices and prices.cache_write):
            return None
        kept_warm = settings.keep_warm_minutes * 60 * (session.source == "agent")
        return cls(session.records, prices, time.time(), kept_warm, settings.compact_early)

    def cache_life(self) -> int:
        """Return the cache life with which the latest requests would have cost less."""
        # What was written after a pause that only the hour outlasts is part of that pause's cost.
        written = sum(
            exchange.billed.cache_write_tokens
            for pause, exchange in zip([0.0, *self._pauses], self._past, strict=False)
            if not r.FIVE_MINUTES <= pause < r.ONE_HOUR
        )

        def cost(life: int) -> float:
            return written * self._write_price(life) + sum(
                exchange.billed.context_tokens * self._pause_price(pause, life)
                for pause, exchange in zip(self._pauses, self._past, strict=True)
            )

        return min(r.FIVE_MINUTES, r.ONE_HOUR, key=cost)

    def pays(self, view: View, meter: Meter, change: r.Rewrite) -> bool:
        """Whether keeping what a rewrite removes would cost more than caching the rest anew."""
        if not self._early or self._requests_since(r.Undone) < len(self._past):
            return False  # After an undo, too, the user wants everything in view.
        trial, prices = view.after(change), self._prices
        before, after = meter.size(view), meter.size(trial)
        if before - after < LEAST_FREED:
            return False
        life = view.cache_life
        write = self._write_price(life)
        is_cached = policy.cache_holds(view, self._now)
        outlay = after * write - before * (prices.cache_read if is_cached else write)

        kept = {x.call for x in trial.results() if not x.cleared}
        leaving = [
            result
            for result in clear.clearable(view)[view.server_cleared :]
            if not result.cleared and result.call not in kept
        ]
        fetch = after * prices.cache_read + _CALL_TOKENS * prices.output
        leaving_tokens = meter.items(view, leaving)
        outlay += _READ_AGAIN * (leaving_tokens * write + len(leaving) * fetch)
        if leaving_tokens >= view.sizes.server_batch and _server_clears_soon(view, meter, before):
            # That would cache all that is left anew, so this write only takes its place.
            left = view.sizes.server_trigger - view.sizes.server_batch
            outlay -= left * (write - prices.cache_read)

        # The view grew evenly, so keeping this much has cost as if for half of those requests. To
        # act once that equals the outlay gives the cheapest cycle.
        requests = self._requests_since(r.Compacted | type(change)) / 2
        pauses = sum(self._pause_price(x, life) for x in self._pauses) / max(1, len(self._pauses))
        return (before - after) * requests * (prices.cache_read + pauses) > outlay

    def _requests_since(self, kind: type | UnionType) -> int:
        """Count the recent requests that have followed the latest record of this kind."""
        for count, exchange in enumerate(reversed(self._past)):
            if any(isinstance(record, kind) for record in exchange.rewrites):
                return count
        return len(self._past)

    def _write_price(self, life: int) -> float:
        return self._prices.hour_write if life == r.ONE_HOUR else self._prices.cache_write

    def _pause_price(self, pause: float, life: int) -> float:
        """Price a pause for each token in view: the renewals, and a new write if they end."""
        renewals = min(pause, self._kept_warm) // (every := life - RENEW_EARLY_SECONDS)
        has_lapsed = pause >= renewals * every + life
        read = self._prices.cache_read
        return renewals * read + has_lapsed * (self._write_price(life) - read)


def _server_clears_soon(view: View, meter: Meter, size: int) -> bool:
    """Whether a turn like the last would bring on the server's first clearing."""
    if view.server_cleared or not view.server_clears:
        return False
    last_turn = meter.items(view, (x for x in view.items if x.turn == view.turn - 1))
    return size + last_turn > view.sizes.server_trigger
