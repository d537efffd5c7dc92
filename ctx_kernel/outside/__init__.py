"""An outside agent, such as Claude Code, as the driver of a turn. No model is called here.

The agent talks MCP to `ctx-kernel mcp`, which finds the shared kernels by their `addresses` and
passes each call on. In the kernel, an `OutsideTurn` stays open from one call to the next, and the
user's cells run in between. The agent keeps its own context, so `briefing` tells it with each
result what our own model would have had in view.
"""
