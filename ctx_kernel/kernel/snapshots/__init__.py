"""See what a step changes, and take it back.

Before a step, `reach.py` finds the objects that its code can get at, and each is saved one level
deep: `saved.py` knows Python's own types and `tables.py` the data libraries. After it, `delta.py`
keeps only what differs. `history.py` holds those deltas under a memory cap, and puts them back
into the same objects, so that aliases and containers see it.
"""
