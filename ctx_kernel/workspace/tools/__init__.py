"""What a tool is, and the tools that every turn has.

A `Tool` declares its input, its effect and how it replays. The effect decides whether a call needs
approval. Those in `core` are always loaded, and a model finds the others with `tool_search`.
"""
