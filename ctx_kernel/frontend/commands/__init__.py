"""What each magic does: one module each, with a function `run`."""
