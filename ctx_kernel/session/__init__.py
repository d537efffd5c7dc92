"""One conversation.

A `Session` keeps its journal, its outputs and the view that is folded from them in step, and hides
what `masks` names. `history` searches all that it has held, and `rules` edits its standing
instructions by hand.
"""
