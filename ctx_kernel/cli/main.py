"""The commands. Each imports what it needs, so that `--help` is instant."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import click

from ctx_kernel.errors import CtxError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (CtxError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="ctx-kernel")
def main() -> None:
    """A Claude agent in your live Jupyter kernel."""


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def lab(arguments: tuple[str, ...]) -> None:
    """Start JupyterLab, with `ctx` as its default kernel. ARGUMENTS are passed on."""
    if not importlib.util.find_spec("jupyterlab"):
        raise CtxError("JupyterLab is not installed here. Install ctx-kernel with the extra `lab`.")
    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(["--MultiKernelManager.default_kernel_name=ctx", *arguments])


@main.command()
@click.option("--sys-prefix", is_flag=True, help="Install in this environment, not for this user.")
def install(sys_prefix: bool) -> None:
    """Add the `ctx` kernel for this interpreter, so that any Jupyter can start it."""
    from ctx_kernel.cli import kernelspec

    click.echo(f"Installed the kernel `ctx` in {kernelspec.install(sys_prefix)}")


@main.command()
@click.option("--fetch-vocabulary", is_flag=True, help="Download tiktoken's vocabulary unasked.")
@click.option("--live", is_flag=True, help="Also try a short conversation, which is billed.")
def doctor(fetch_vocabulary: bool, live: bool) -> None:
    """Say what is set up, what is missing, and how to mend it."""
    from ctx_kernel.cli.doctor import examine

    sys.exit(0 if examine(fetch_vocabulary, live) else 1)


@main.command()
@click.argument("notebook", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Approve every step of the agent's, recorded ones too.")
@click.option("--refresh", is_flag=True, help="Have the model rewrite the out-of-date answers.")
@click.option(
    "--parameter",
    "-p",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Set a variable below the cell tagged `parameters`, as papermill does.",
)
@click.option(
    "--raw", "-r", nargs=2, multiple=True, metavar="NAME VALUE", help="Like -p, but always as text."
)
def run(
    notebook: Path,
    yes: bool,
    refresh: bool,
    parameter: list[tuple[str, str]],
    raw: list[tuple[str, str]],
) -> None:
    """Run NOTEBOOK and save it in place. If a cell fails, the file stays as it was."""
    from ctx_kernel.cli.parameters import value_of
    from ctx_kernel.cli.run import run_notebook

    values = {name: value_of(text) for name, text in parameter}
    run_notebook(notebook, yes, refresh, values | dict(raw))


@main.command()
@click.argument("notebook", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="An .html report, an .ipynb or a .py file. By default, NAME-plain.ipynb.",
)
@click.option("--cells", default="", metavar="1,4-6", help="Report only these cells.")
@click.option("--answer", type=int, multiple=True, metavar="N", help="Report only question N.")
def export(notebook: Path, output: Path | None, cells: str, answer: tuple[int, ...]) -> None:
    """Write NOTEBOOK as a report for a reader, or as plain code and Markdown."""
    from ctx_kernel.cli.export import export_notebook

    export_notebook(notebook, output, cells, list(answer))


@main.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--older-than",
    type=click.IntRange(0),
    default=0,
    metavar="DAYS",
    help="Only sessions idle so long.",
)
@click.option(
    "--outputs-only", is_flag=True, help="Delete full outputs, and keep the conversations."
)
@click.option("--yes", is_flag=True, help="Delete all that are listed, without asking.")
def clean(folder: Path, older_than: int, outputs_only: bool, yes: bool) -> None:
    """Free the disk that the sessions of FOLDER's project take. Asks about each one."""
    from ctx_kernel.cli.clean import clean_project

    clean_project(folder, older_than, outputs_only, yes)


@main.command()
@click.option(
    "--wait",
    type=click.FloatRange(0, min_open=True),
    default=50,
    metavar="SECONDS",
    help="After this long, a call returns and its step goes on. By default, 50.",
)
def mcp(wait: float) -> None:
    """Serve the notebooks that ran `%context share` to your own agent, as MCP over stdio."""
    if not importlib.util.find_spec("mcp"):
        raise CtxError("The MCP SDK is missing here. Install ctx-kernel with the extra `mcp`.")
    from ctx_kernel.cli.mcp_server import serve

    serve(wait)


@main.command(
    add_help_option=False,
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def memory(arguments: tuple[str, ...]) -> None:
    """List and look after the project's memory, as `%memory` does."""
    from ctx_kernel.cli.memory import run_memory

    run_memory(arguments)
