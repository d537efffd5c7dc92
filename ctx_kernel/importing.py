"""Import large packages in less time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """An import makes many objects and little garbage. Looking for it is a quarter of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # These two move the new objects to the oldest generation, without a search on the way.
        if not gc.get_freeze_count():  # else we would thaw what the user has frozen
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
