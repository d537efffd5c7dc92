"""The notebook's side of a sub-agent: new kernels, the user's variables, a display to update."""

import importlib.util
import os
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from IPython.display import display

from ctx_kernel import markup
from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.displays import as_redrawable
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.plugins.subagents.kernels import serialization
from ctx_kernel.plugins.subagents.kernels.child import SubagentKernel
from ctx_kernel.plugins.subagents.protocols import TaskSummary
from ctx_kernel.session.masks import Masks
from ctx_kernel.settings import CtxKernel


class NotebookHost:
    def __init__(self, shell: Any, kernel: LiveKernel, settings: CtxKernel, masks: Masks) -> None:
        self._shell, self._kernel, self._settings = shell, kernel, settings
        self._masks = masks
        self._hold_private: set[str] = set()  # a copy no longer shows that by its identity

    def server(self) -> dict[str, str]:
        """The address may be as Jupyter prints it, with a page and a token."""
        given = self._settings.remote_url or os.environ.get("JUPYTER_GATEWAY_URL", "")
        try:
            address = urlsplit(given.strip())
        except ValueError as error:
            raise CtxError(f"remote_url is not an address: {error}.") from None
        if address.scheme not in ("http", "https") or not address.hostname or address.username:
            raise CtxError(
                "A remote agent needs a Jupyter server or gateway. Set %config "
                'CtxKernel.remote_url = "https://HOST:PORT", and put its token in '
                "JUPYTER_GATEWAY_AUTH_TOKEN."
            )
        if not importlib.util.find_spec("jupyter_server"):
            raise CtxError("A remote agent needs Jupyter's gateway client: install jupyter-server.")
        path = address.path.rstrip("/").removesuffix("/lab").removesuffix("/tree")
        return {
            "url": f"{address.scheme}://{address.netloc}{path}",
            "token": parse_qs(address.query).get("token", [""])[0],
            "kernel": self._settings.remote_kernel,
        }

    def new_kernel(self, where: Path | dict[str, str]) -> SubagentKernel:
        options = {"folder": str(where)} if isinstance(where, Path) else where
        return SubagentKernel(
            options, lambda name: name in self._masks.private_names | self._hold_private
        )

    def pack(self, name: str, remote: bool) -> bytes:
        namespace = self._shell.user_ns
        private = {
            id(namespace[each]): each
            for each in self._masks.private_names & namespace.keys()
            if each == name or not _is_common(namespace[each])
        }

        def check(part: object) -> None:
            """A function carries the globals that it uses, and a container its contents."""
            if id(part) not in private:
                return
            if remote:
                raise CtxError(f"{private[id(part)]} is private, so it does not go to a server.")
            self._hold_private.add(name)
            self._masks.sealed_names |= {name}

        try:
            return serialization.pickled(namespace[name], check if private else None)
        except Exception as error:
            raise CtxError(
                f"{name} cannot be copied to another kernel: {str(error).rstrip('.')}. Name only "
                'the others in `variables`, or none with `--variables ""`.'
            ) from None

    def unpack(self, name: str, payload: bytes, remote: bool, cell: str) -> None:
        try:
            value = (serialization.from_data if remote else pickle.loads)(payload)
        except Exception as error:
            raise CtxError(f"{type(error).__name__}: {error}") from None
        self._kernel.assign(name, value, cell)

    def binding(self, name: str) -> object:
        return self._shell.user_ns.get(name)

    def show(self, card: TaskSummary) -> Callable[[TaskSummary], None]:
        id = uuid.uuid4().hex
        own = as_redrawable(self._shell, id) if hasattr(self._shell, "kernel") else {}
        handle = display(_bundle(card), raw=True, metadata=card.metadata | own, display_id=id)
        return lambda card: handle.update(_bundle(card), raw=True, metadata=card.metadata | own)


def _is_common(value: object) -> bool:
    """One object stands for every use of a module, a library's function or a small number."""
    return (
        value is None
        or isinstance(value, type(os))
        or (isinstance(value, int) and -5 <= value <= 256)
        or (isinstance(value, str | tuple) and len(value) < 2)
        or (callable(value) and getattr(value, "__module__", "__main__") != "__main__")
    )


def _bundle(card: TaskSummary) -> markup.Bundle:
    parts = [markup.remark(card.heading)]
    parts += [markup.prose(card.report)] if card.report else []
    parts += [markup.code("changes", card.diff, "diff")] if card.diff else []
    parts += map(markup.remark, card.remarks)
    return markup.joined(*parts)
