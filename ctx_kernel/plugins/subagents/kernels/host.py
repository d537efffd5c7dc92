"""The notebook's side of a sub-agent: new kernels, the user's variables, a display to update."""

import os
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from IPython.display import display

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Delegated, Traced
from ctx_kernel.kernel.displays import as_redrawable
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.markup import Bundle
from ctx_kernel.plugins.subagents.kernels import serialization
from ctx_kernel.plugins.subagents.kernels.child import SubagentKernel
from ctx_kernel.session.masks import Masks


class NotebookHost:
    """A background thread may call only `new_kernel` and the function that `show` returns."""

    def __init__(self, shell: Any, kernel: LiveKernel, masks: Masks) -> None:
        self._shell, self._kernel, self._masks = shell, kernel, masks

    def new_kernel(self, where: Path | dict[str, str]) -> SubagentKernel:
        """Make a kernel in a local folder, or on the server that the options name."""
        options = {"folder": str(where)} if isinstance(where, Path) else where
        return SubagentKernel(options, lambda name: name in self._masks.hidden)

    def pack(self, name: str, remote: bool) -> bytes:
        namespace = self._shell.user_ns
        private = {
            id(namespace[each]): each
            for each in self._masks.hidden & namespace.keys()
            if each == name or not _is_shared_object(namespace[each])
        }

        def check(part: object) -> None:
            """Look at every part, since a function or a container may carry a private value."""
            if id(part) not in private:
                return
            if remote:
                raise CtxError(f"{private[id(part)]} is private, so it does not go to a server.")
            if name not in self._masks.hidden:
                self._kernel.on_trace(Traced("", 0, {}, sources={name: [private[id(part)]]}))

        try:
            return serialization.pickled(namespace[name], check if private else None)
        except Exception as error:
            raise CtxError(
                f"{name} cannot be copied to another kernel: {str(error).rstrip('.')}. Name only "
                'the others in `variables`, or none with `--variables ""`.'
            ) from None

    def unpack(self, name: str, payload: bytes, remote: bool, task: Delegated) -> None:
        """Assign a value that came back, as a change by the cell that launched the task."""
        try:
            value = (serialization.from_data if remote else pickle.loads)(payload)
        except Exception as error:
            raise CtxError(f"{type(error).__name__}: {error}") from None
        self._kernel.assign(name, value, task.variables, task.cell)

    def binding(self, name: str) -> object:
        return self._shell.user_ns.get(name)

    def show(self, bundle: Bundle, metadata: dict[str, Any]) -> Callable[..., None]:
        """Display a bundle in the running cell, and return a function that replaces it."""
        id = uuid.uuid4().hex
        own = as_redrawable(self._shell, id) if hasattr(self._shell, "kernel") else {}
        handle = display(bundle, raw=True, metadata=metadata | own, display_id=id)
        return lambda bundle, metadata: handle.update(bundle, raw=True, metadata=metadata | own)


def _is_shared_object(value: object) -> bool:
    """Whether unrelated variables may hold this same object, as with a module or a small int."""
    return (
        value is None
        or isinstance(value, type(os))
        or (isinstance(value, int) and -5 <= value <= 256)
        or (isinstance(value, str | tuple) and len(value) < 2)
        or (callable(value) and getattr(value, "__module__", "__main__") != "__main__")
    )
