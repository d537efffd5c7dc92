"""Kernels for sub-agents, on this machine or on a server.

`host` is the notebook's side: it creates kernels and copies variables to and from them. Each
kernel is a `SubagentKernel` (in `child`), which talks in lines of JSON to a `supervisor` process.
That process owns the real kernel, and shuts it down when the notebook's kernel ends. The kernel
need not have ctx-kernel installed, because `helper` and `serialization` are sent to it as source.
Variables move through a temporary file locally, and in chunks of messages on a server.
"""
