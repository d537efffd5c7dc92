"""See what a step changes, and take it back.

Whatever a step can reach ends up proved unchanged, restored, or named as not restored.

Before a step, `graph.py` follows its code to every object that it can get at. `snapshot.py` saves
each one level deep, in the ways that `kinds.py` picks for its type: `saved.py` has attributes and
Python's containers, `arrays.py` and `tables.py` the data libraries, and `pickled.py` whatever else
the pickle protocol shows. An object that shows nothing, such as a connection, is a handle. Handles
are named, and never kept alive. `process.py` adds the settings that libraries keep for themselves.
`files.py` copies a file just before the step changes it.

After the step, a `Delta` keeps only what differs. `stack.py` holds the deltas under a memory cap,
and puts them back into the same objects, so that aliases and containers see it. It then compares
again, and names what still differs. `witness.py` tells it what the user has changed in between.
"""
