"""What the model can call.

A `Tool` declares its input, its effect and how it replays. The effect decides whether a call needs
approval. `calls` takes every call the same way: it checks the input, shows a preview, asks the
user, runs the tool and stores its output as a run. The `Outcome` becomes the call's record. The
tools in `core` are always loaded, and the model finds the others with `tool_search`.
"""
