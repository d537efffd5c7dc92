"""What is known of each model: a list, corrected by its server, and then by the user.

The list is genai-prices, but for Claude. That package lacks some Claude models, and loading it
would slow every first prompt.
"""

import re
from contextlib import suppress
from dataclasses import astuple, dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Profile


@dataclass(frozen=True)
class Prices:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_write: float
    cache_read: float

    @property
    def hour_write(self) -> float:
        """Writing for an hour costs twice the input's price, and for five minutes 1.25 times."""
        return self.cache_write * 1.6

    def cost(self, fresh: int, output: int, written: int, read: int, for_an_hour: int = 0) -> float:
        """Return the cost in dollars. The `for_an_hour` tokens are part of those `written`."""
        cached = (written - for_an_hour) * self.cache_write + for_an_hour * self.hour_write
        cached += read * self.cache_read
        return (fresh * self.input + output * self.output + cached) / 1e6

    def times(self, factor: float) -> "Prices":
        return Prices(*(price * factor for price in astuple(self)))


FREE = Prices(0, 0, 0, 0)
_PRICES = {
    "claude-fable-5-2": Prices(8, 40, 10, 0.20),
    "claude-fable-5-1": Prices(10, 50, 12.50, 0.25),
    "claude-fable-5": Prices(10, 50, 12.50, 1),
    "claude-mythos-5-2": Prices(8, 40, 10, 0.20),  # Assumed: each Mythos has cost as its Fable.
    "claude-mythos-5-1": Prices(10, 50, 12.50, 0.25),
    "claude-mythos-5": Prices(10, 50, 12.50, 1),
    "claude-opus-5-6": Prices(4, 20, 5, 0.20),
    "claude-opus-5-5": Prices(4, 20, 5, 0.20),
    "claude-opus-5": Prices(5, 25, 6.25, 0.50),
    "claude-opus-4-8": Prices(5, 25, 6.25, 0.50),
    "claude-opus-4-7": Prices(5, 25, 6.25, 0.50),
    "claude-opus-4-6": Prices(5, 25, 6.25, 0.50),
    "claude-opus-4-5": Prices(5, 25, 6.25, 0.50),
    "claude-sonnet-5-6": Prices(2, 10, 2.50, 0.10),
    "claude-sonnet-5-5": Prices(2, 10, 2.50, 0.10),
    "claude-sonnet-5": Prices(2, 10, 2.50, 0.20),
    "claude-sonnet-4-6": Prices(3, 15, 3.75, 0.30),
    "claude-sonnet-4-5": Prices(3, 15, 3.75, 0.30),
    "claude-haiku-5-5": Prices(0.10, 0.50, 0.125, 0.01),
    "claude-haiku-4-5": Prices(1, 5, 1.25, 0.10),
}
_ABOVE_100K = {"claude-haiku-5-5": Prices(0.50, 2.50, 0.625, 0.05)}
WEB_SEARCH_USD = 0.01
SOME_CLAUDE = "claude"  # the `base_model` of a Claude whose version is not known
_UNKNOWN_WINDOW = 32_768

# This matches in us.anthropic.claude-haiku-4-5-20251001-v1:0 and anthropic/claude-sonnet-5.5.
_CLAUDE = re.compile(r"claude-(?P<line>[a-z]+)-(?P<version>\d{1,2}(?!\d)(?:[-.]\d{1,2}(?!\d))?)")
_KINDS = {f.name: f.type for f in fields(Profile) if f.name not in ("model", "budget", "served_by")}


def claude_in(name: str) -> str:
    """Return the Claude model that a name points to, without a prefix or a date, or else ""."""
    if found := _CLAUDE.search(name.lower()):
        return found[0].replace(".", "-")
    return SOME_CLAUDE if "claude" in name.lower() else ""


def is_current(claude: str) -> bool:
    """Whether a model is of the generation that began with Fable 5, and 5.5 in other lines."""
    return _version(claude) >= ((5,) if re.search("fable|mythos", claude) else (5, 5))


def profile_of(model: str, reported: dict[str, Any], overrides: dict[str, Any]) -> Profile:
    """Make a model's profile. `reported` is what `discovery` learned from the server."""
    _check(model, overrides)
    known = reported | overrides
    served_as = reported.get("model", model)
    claude = claude_in(known.get("base_model", served_as))
    profile = Profile(served_as, _UNKNOWN_WINDOW, max_output=8192)
    if claude:
        adaptive = _version(claude) >= (4, 6)
        profile = Profile(
            served_as,
            window=1_000_000 if adaptive and claude in _PRICES else 200_000,
            max_output=128_000 if adaptive else 64_000,
            vision=True,
            thinks=adaptive,
            caches=True,
            clears=True,
            defers_tools=adaptive,
            progress_updates=is_current(claude) and "haiku" not in claude,
        )
    corrections = {key: value for key, value in known.items() if key in _KINDS}
    return replace(replace(profile, **corrections), base_model=claude)


def prices_of(
    claude: str, context_tokens: int, reported: dict[str, Any], overrides: dict[str, Any]
) -> Prices | None:
    if "prices" in overrides:
        return Prices(*overrides["prices"])
    upper_tier = _ABOVE_100K.get(claude) if context_tokens > 100_000 else None
    prices = upper_tier or reported.get("prices") or _PRICES.get(claude)
    if not prices and "listed_as" in reported:
        prices = _listed_prices(context_tokens, *reported["listed_as"])
    return prices.times(reported.get("price_factor", 1)) if prices else None


def lists_host(url: str) -> bool:
    from genai_prices.data_snapshot import get_snapshot

    return any(re.match(host.api_pattern, url) for host in get_snapshot().providers)


def listing(model: str, url: str) -> dict[str, Any]:
    """Describe a model as its host lists it or, behind an unknown host, as its maker does."""
    from genai_prices.data_snapshot import get_snapshot

    known_url = url if lists_host(url) else None
    name = model if known_url else model.rpartition("/")[2]
    with suppress(LookupError):
        host, found = get_snapshot().find_provider_model(name, None, None, known_url)
        window = {"window": found.context_window} if found.context_window else {}
        return {"listed_as": (host.id, name)} | window
    return {}


def _listed_prices(context_tokens: int, host: str, model: str) -> Prices | None:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import calc_unit_price

    _, found = get_snapshot().find_provider_model(model, None, host, None)
    listed = found.get_prices(datetime.now(UTC))
    fresh, output, written, read = (
        float(calc_unit_price(getattr(listed, f"{kind}_mtok", None), 1, context_tokens, 1))
        for kind in ("input", "output", "cache_write", "cache_read")
    )
    return Prices(fresh, output, written or fresh, read or fresh) if fresh else None


def _version(claude: str) -> tuple[int, ...]:
    found = _CLAUDE.search(claude)
    return tuple(map(int, found["version"].split("-"))) if found else ()


def _check(model: str, overrides: dict[str, Any]) -> None:
    for key, value in overrides.items():
        if key == "prices":
            valid = isinstance(value, list | tuple) and len(value) == len(fields(Prices))
            valid = valid and all(isinstance(price, int | float) for price in value)
        else:
            valid = type(value) is _KINDS.get(key)
        if not valid:
            switches = ", ".join(name for name, kind in _KINDS.items() if kind is bool)
            raise CtxError(
                f"model_profiles[{model!r}] cannot have {key!r}: {value!r}. It takes base_model "
                "(the Claude model behind an alias); window and max_output (whole numbers); "
                f"{switches} (True or False); and prices ([input, output, cache write, cache "
                "read])."
            )
