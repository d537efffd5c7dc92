"""Read the figures in a model's words, and work out its sums. Nothing here needs a session.

Journals and recordings keep the model's own words, with each `{{arithmetic:format}}`. Whatever
shows them to a reader calls `worked` first. `answers/` finds where each figure came from.
"""

from ctx_kernel.figures.reading import figures_of, worked

__all__ = ["figures_of", "worked"]
