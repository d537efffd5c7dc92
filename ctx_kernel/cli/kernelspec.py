"""The `ctx` kernel, bound to this interpreter."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager


def spec() -> dict[str, Any]:
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    return {
        "argv": [*launch, "--ext=ctx_kernel"],
        "display_name": "Python 3 (ctx)",
        "language": "python",
        "metadata": {"debugger": True},
    }


def install(sys_prefix: bool) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "ctx")
        folder.mkdir()
        (folder / "kernel.json").write_text(json.dumps(spec(), indent=1))
        prefix = sys.prefix if sys_prefix else None
        return KernelSpecManager().install_kernel_spec(
            str(folder), "ctx", user=not sys_prefix, prefix=prefix
        )
