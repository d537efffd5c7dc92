"""Import large packages in less time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which takes a quarter of an import's time and finds little."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # These two move the new objects to the oldest generation, without a search on the way.
        if not gc.get_freeze_count():  # Otherwise we would thaw what the user has frozen.
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
