"""Look at a variable, in whichever kernel the agent has."""

import json
from dataclasses import replace
from difflib import get_close_matches
from importlib.resources import files

from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.plugins.variables.schemas import Schemas, listing
from ctx_kernel.workspace.tools.calls import recorded
from ctx_kernel.workspace.tools.core import read_output
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Tool, ToolContext, printed

_PATIENCE = 30  # seconds, for a catalog that was asked for
_LISTING = f"""
if database := database_of(given[0]):
    tables, remark = database.start().result({_PATIENCE})
    print(remark, *(name + ": " + ", ".join(tables[name]) for name in sorted(tables)), sep="\\n")
"""


def inspect_variable(
    schemas: Schemas,
    context: ToolContext,
    name: str,
    columns: list[str] | None = None,
    tables: str = "",
) -> Outcome:
    is_ours = context.kernel is schemas.kernel
    if is_ours and (found := schemas.read(context.session, name, _PATIENCE)):
        context.user.note(found[0].heading)
        variable = name if name in schemas.kernel.values() else ""
        execution = Execution([printed(listing(found[0], tables))], inspects=variable)
    else:
        execution = replace(_probed(context, name, columns or [], not is_ours), inspects=name)
    given = {"name": name, "columns": columns, "tables": tables}
    source = f"inspect_variable {json.dumps({key: x for key, x in given.items() if x})}"
    outcome = recorded(context, "tool", source, execution)
    if outcome.extent == "whole" or outcome.interrupted:
        return outcome
    # A preview would leave out the middle of the schema, which is what was asked for.
    run = context.session.view.runs[outcome.runs[0]]
    return read_output(context, run.id, run.output_start, context.session.sizes.page_chars)


def _probed(context: ToolContext, name: str, columns: list[str], lists_tables: bool) -> Execution:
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
    script = files(__package__).joinpath("probe.py").read_text("utf-8")
    script += "\nprint(report(*given))"
    if lists_tables:
        script += "\n" + files(__package__).joinpath("catalogs.py").read_text("utf-8") + _LISTING
    # The probe runs in its own namespace, so that it leaves nothing among the user's variables.
    given = f"({name}, {columns!r})"
    return context.kernel.inspect(f"__import__('builtins').exec({script!r}, {{'given': {given}}})")


TOOL = Tool(
    "inspect_variable",
    "Inspect a variable, or profile a table or dataframe: schema, missing and distinct values, "
    "summary statistics, first rows. What is lazy (Dask, Polars, Spark, Ibis) is not computed. "
    "For a database connection, `%sql` included, list its tables and columns, or those that "
    "match the words in `tables`.",
    inspect_variable,
    required={"name": TEXT},
    optional={"columns": {"type": "array", "items": {"type": "string"}}, "tables": TEXT},
)
