"""The embedded server, as the SDK reaches it."""

from ctx_kernel.model.client import Server
from ctx_kernel.model.local import LocalServer


class EmbeddedServer(Server):
    def __init__(self, child: LocalServer) -> None:
        super().__init__("anthropic", child.key, child.url)
