"""Findings: the answers that the project's notebooks and journals hold, as memory.

Nothing is stored. `index.py` skims every file cheaply, only to rank. `reading.py` opens the few
notebooks that rank best, through `saved.py` as an export does, and judges the answers that stand.
`search.py` joins the two, and `plugin.py` puts the result to the model.
"""
