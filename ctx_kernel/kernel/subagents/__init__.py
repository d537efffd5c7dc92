"""Kernels for sub-agents, here or on a server. Neither kind needs ctx-kernel inside."""
