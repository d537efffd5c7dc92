"""Look at a variable, in whichever kernel the agent has."""

import json
from dataclasses import replace
from difflib import get_close_matches
from importlib.resources import files

from ctx_kernel.errors import CtxError
from ctx_kernel.workspace.tools.calls import recorded
from ctx_kernel.workspace.tools.core import read_output
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Tool, ToolContext


def inspect_variable(context: ToolContext, name: str, columns: list[str] | None = None) -> Outcome:
    live = context.kernel.variables()
    # Only a bare name is taken: this runs without approval, and an expression could do anything.
    if name not in live:
        near = get_close_matches(name, live)
        hint = f"Did you mean {near[0]}?" if near else "For an expression use the python tool."
        raise CtxError(f"There is no variable named {name!r}. {hint}")
    masks = context.session.masks
    if name in masks.private_names or live[name] == "private":
        raise CtxError(f"{name} is private: the user does not want its contents sent.")
    if name in masks.hidden:
        raise CtxError(f"{name} is private to this tool: it may hold what a private cell put in.")
    probe = files(__package__).joinpath("probe.py").read_text("utf-8")
    # The probe runs in its own namespace, so that it leaves nothing among the user's variables.
    script = f"{probe}\nprint(report(*given))"
    given = f"({name}, {columns or []!r})"
    code = f"__import__('builtins').exec({script!r}, {{'given': {given}}})"
    source = (
        f"inspect_variable {json.dumps({'name': name} | ({'columns': columns} if columns else {}))}"
    )
    outcome = recorded(
        context, "tool", source, replace(context.kernel.inspect(code), inspects=name)
    )
    if outcome.extent == "whole" or outcome.interrupted:
        return outcome
    # A preview would leave out the middle of the schema, which is what was asked for.
    run = context.session.view.runs[outcome.runs[0]]
    return read_output(context, run.id, run.output_start, context.session.sizes.page_chars)


TOOLS = [
    Tool(
        "inspect_variable",
        "Inspect a variable, or profile a table or dataframe: schema, missing and distinct values, "
        "summary statistics, first rows. What is lazy (Dask, Polars, Spark) is not computed. "
        "For a database connection, list its tables and columns.",
        inspect_variable,
        required={"name": TEXT},
        optional={"columns": {"type": "array", "items": {"type": "string"}}},
    )
]
