"""What one turn may use: steps, and dollars or, where the price is unknown, tokens."""

from collections.abc import Iterable

from ctx_kernel.context.bill import Bill
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Billed, Record
from ctx_kernel.model.catalog import Prices
from ctx_kernel.settings import CtxKernel

# Few models cost more, so the cap seldom lets more be spent than the user meant.
_ASSUMED = Prices(5, 25, 6.25, 0.50)
_GO_ON = "Ask it to go on, or raise the limit with %config CtxKernel."


def token_cap(settings: CtxKernel) -> float:
    """Return the cap in uncached input tokens. Other tokens are weighted by their prices."""
    return settings.max_cost_usd / _ASSUMED.input * 1e6


def check_steps(steps: int, settings: CtxKernel) -> None:
    if steps >= settings.max_steps:
        raise CtxError(f"Stopped after {steps} steps. {_GO_ON}max_steps.")


def check_cost(records: Iterable[Record], settings: CtxKernel, shared: bool = False) -> None:
    """Stop at the cost limit. With `shared`, the records are of all agents under one limit."""
    billed = [record for record in records if isinstance(record, Billed)]
    if sum(map(_dollars, billed)) <= settings.max_cost_usd:
        return
    bill = Bill.of(billed)
    among = ", with the turn that launched it and that turn's other agents" if shared else ""
    if bill.all_priced:
        raise CtxError(f"Stopped after spending {bill.cost}{among}. {_GO_ON}max_cost_usd.")
    raise CtxError(
        f"Stopped after {bill.input_tokens + bill.output_tokens:,} tokens{among}. The model's "
        f"price is unknown, so the turn is capped at about {token_cap(settings):,.0f} tokens. "
        f"{_GO_ON}max_cost_usd. To cap by dollars, give its `prices` in model_profiles."
    )


def _dollars(billed: Billed) -> float:
    if billed.cost_usd is not None:
        return billed.cost_usd
    return _ASSUMED.cost(
        billed.input_tokens,
        billed.output_tokens,
        billed.cache_write_tokens,
        billed.cache_read_tokens,
    )
