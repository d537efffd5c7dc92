"""A Claude agent in your live Jupyter kernel. Start with `%load_ext ctx_kernel`."""

from collections.abc import Callable
from typing import Any, TypeVar

__all__ = ["load_ipython_extension", "tool", "unload_ipython_extension"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def tool(function: _Function) -> _Function:
    """Offer a typed function of the notebook to the agent. Its docstring says what it is for."""
    from ctx_kernel.plugins.functions import mark

    mark(function)
    return function


def load_ipython_extension(shell: Any) -> None:
    from ctx_kernel.frontend import extension

    extension.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from ctx_kernel.frontend import extension

    extension.unload(shell)
