"""Plugins that bring in what the user has set up.

Each is a `loop.Plugin`, which offers tools before a turn and records notices ahead of its prompt.
They cover AGENTS.md and skills, the notebook's own functions, MCP servers, warnings about the
model and keeping its cache warm. Memory and sub-agents are plugins too, in packages of their own.
"""
