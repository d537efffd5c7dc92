"""The loop in which a model drives a turn of the workspace.

`Agent` connects to a model and begins the turn. `loop` asks the model and has its calls run, until
it answers. `replies` decides what becomes of each reply, and `checks` may send an answer back.
`window` makes room before each request, with help from `notes`, `rules`, `summary` and `economy`.
"""
