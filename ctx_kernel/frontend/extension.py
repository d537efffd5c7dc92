"""Loading and unloading. What this imports is all that `%load_ext` pays for."""

from typing import Any

from ctx_kernel.frontend.completion import complete_mention
from ctx_kernel.frontend.magics import AgentMagics
from ctx_kernel.frontend.terminal import MISSING
from ctx_kernel.python.magics import keep_prompts_literal
from ctx_kernel.service.loader import Loader
from ctx_kernel.settings import CtxKernel


def load(shell: Any) -> None:
    if not hasattr(shell, "kernel"):
        print(MISSING)
    settings = CtxKernel(parent=shell)
    shell.configurables.append(settings)
    shell.input_transformers_cleanup.insert(0, keep_prompts_literal)
    shell.register_magics(magics := AgentMagics(Loader(shell, settings)))
    shell.set_hook("complete_command", magics.complete_memory, str_key="%memory")
    shell.Completer.custom_matchers.append(complete_mention)


def unload(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop(AgentMagics.__name__)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
    shell.input_transformers_cleanup.remove(keep_prompts_literal)
    del shell.strdispatchers["complete_command"].strs["%memory"]
    shell.Completer.custom_matchers.remove(complete_mention)
    shell.configurables.remove(magics.loader.settings)
    magics.close()
