"""`ctx-kernel doctor`: check the set-up. It sends no notebook data."""

import importlib.metadata
import os
import sys
from pathlib import Path

import click
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from traitlets.config import Application

from ctx_kernel.cli.findings import Check, Missing, report
from ctx_kernel.cli.model_checks import ModelChecks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.project import Project
from ctx_kernel.model import local, vocabulary
from ctx_kernel.settings import LOCAL, CtxKernel


def examine(fetch_vocabulary: bool, live: bool) -> bool:
    project = Project.around(Path.cwd())
    settings = _configured()
    checks: dict[str, Check] = {
        "Kernel": _kernel,
        "JupyterLab": _jupyterlab,
        "Project": lambda: _project(project, settings),
        **ModelChecks(settings).checks(),
        "Embedded model": lambda: _embedded(settings),
        "Token counts": lambda: _vocabulary(fetch_vocabulary),
    }
    healthy = report(checks)
    if live and healthy:
        from ctx_kernel.cli.live import conversation

        with conversation(settings) as talk:
            return report(talk.checks())
    return healthy


def _configured() -> CtxKernel:
    """Read the settings from IPython's default profile, as a kernel would."""
    from IPython.paths import get_ipython_dir

    reader = Application()
    for name in ("ipython_config", "ipython_kernel_config"):
        reader.load_config_file(name, path=str(Path(get_ipython_dir(), "profile_default")))
    return CtxKernel(config=reader.config)


def _kernel() -> str:
    try:
        python = KernelSpecManager().get_kernel_spec("ctx").argv[0]
    except NoSuchKernel:
        raise Missing(
            "`ctx` is not installed. Run `ctx-kernel install`, or use `%load_ext ctx_kernel`."
        ) from None
    if python not in ("python", sys.executable):
        raise Missing(
            f"`ctx` starts another Python, {python}. Run `ctx-kernel install` to use this one."
        )
    return f"`ctx` is installed, with ipykernel {importlib.metadata.version('ipykernel')}."


def _jupyterlab() -> str:
    try:
        return importlib.metadata.version("jupyterlab")
    except importlib.metadata.PackageNotFoundError:
        raise Missing("not in this environment. The extra `lab` brings it.") from None


def _project(project: Project, settings: CtxKernel) -> str:
    if ignored := settings.refresh(project.settings_file):
        raise Missing(" ".join(ignored))
    if not os.access(project.state if project.state.exists() else project.root, os.W_OK):
        raise CtxError(
            f"{project.root} is read-only, so sessions cannot be kept. Make it writable."
        )
    return f"{project.root}, with approval {settings.approval!r}."


def _embedded(settings: CtxKernel) -> str:
    if local.is_installed():
        return f"can run {settings.local_model}."
    raise (CtxError if settings.model == LOCAL else Missing)(
        "not installed. The extra `local` brings it."
    )


def _vocabulary(fetch: bool) -> str:
    if vocabulary.on_disk() is None:
        offer = "Download tiktoken's vocabulary (1.7 MB) for closer token estimates?"
        if not (fetch or (sys.stdin.isatty() and click.confirm(offer))):
            raise Missing(
                "estimated roughly. `ctx-kernel doctor --fetch-vocabulary` makes them closer."
            )
        vocabulary.fetch()
    return "by tiktoken."
