"""What an answered turn leaves behind, so that it can run again with no model.

A `recording` travels in its answer's output, and `store` keeps a copy in the journal. `results`
and `rows` compare its outputs with later ones, `signing` tells the user's own recordings from code
that came from elsewhere, and `marks` says in a notebook that one was taken back.
"""
