"""The mask has a module of its own, so that `secrets` and its helpers import it with no circle."""

MASK = "[masked]"
