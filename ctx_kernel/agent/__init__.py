"""The agent: its loop, its tools, and the jobs that call a model.

`Agent` connects to a model and builds a `Turn`. `opening` records what happened in the notebook
since the last prompt, and `loop` then asks the model and runs its calls until it answers. `replies`
decides what becomes of each reply, and `window` makes room before each request. All that happens is
a record of the `Session`, which passes it through the `Gate`, and each request is built from those
records. The agent reaches the kernel and the user only through `protocols`.
"""
