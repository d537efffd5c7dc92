"""Project memory in a turn. memdir stores it.

Before a prompt, `index` gives the model the index and takes back whatever the files no longer say,
and `recall` shows it the few memories that bear on the prompt.
During the turn the model may use `tools`. After the answer, `extraction`, `judging` and
`consolidation` run on the worker thread: they ask the side model for JSON, check it, and make the
writes themselves.
`writing` decides whether a write is shared or private, and `plugins` joins all of this to the loop.
"""
