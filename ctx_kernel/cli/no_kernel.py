"""A command that talks to a model has nowhere to run code."""

from ctx_kernel.kernel.protocol import Execution, Kernel
from ctx_kernel.workspace.tools.registry import printed


class NoKernel(Kernel):
    def run(self, code: str) -> Execution:
        return Execution([printed("No code runs in this check. Use the other tools.")])

    def variables(self) -> dict[str, str]:
        return {}
