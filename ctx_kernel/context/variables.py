"""Tell the model what is live in the kernel: everything once, then only what changes."""

import ast
import re
from itertools import product

from ctx_kernel.context.items import notice
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import VariablesNotice
from ctx_kernel.python.source import parsed

_WIDTHS = (40, 300, 2000)
_IN_USE = 5
_COLUMN = re.compile(r"""(?:with columns|,) (?:'([^'\\`]+)'|"([^"\\`]+)") (\w+)""")


def news(view: View, meter: Meter, live: dict[str, str]) -> VariablesNotice | None:
    if not view.keeps_history:  # A small model has a list of the definitions, as columns.
        live = {name: about for name, about in live.items() if name not in view.rules.definitions}
    known = view.variables or {}
    changed = {name: about for name, about in live.items() if known.get(name) != about}
    gone = sorted(known.keys() - live.keys())
    if view.variables is None or ((changed or gone) and not view.keeps_history):
        text = f"Live in the kernel:\n{listing(view, meter, live)}"
    elif changed or gone:
        parts = []
        if changed:
            parts.append(f"New or changed in the kernel:\n{listing(view, meter, changed)}")
        if gone:
            parts.append(meter.cut(view, f"Gone: {', '.join(gone)}", view.sizes.variables))
        text = "\n".join(parts)
    else:
        return None
    return VariablesNotice(notice(text), {**changed, **dict.fromkeys(gone)})


def listing(view: View, meter: Meter, variables: dict[str, str], afresh: bool = False) -> str:
    """List the variables. Those in use come first, and details are dropped before names are.

    Set `afresh` if the model no longer sees the code, to add the statement that made each variable.
    """
    lineage, sizes = Lineage(view, view.kernel_id), view.sizes
    used_at = {
        x: node.time for node in lineage.nodes for x in [*node.trace.reads, *node.trace.writes]
    }
    asked = set(re.findall(r"\w+", " ".join(text for _, text in view.prompts[-3:])))
    names = sorted(
        variables,
        key=lambda x: (variables[x].startswith("module "), x not in asked, -used_at.get(x, -1)),
    )

    def line(name: str, width: int) -> str:
        about = variables[name]
        text = f"{name}: {about if len(about) <= width else about[:width] + '…'}"
        if not ((maker := lineage.maker(name)) and maker.trace.run):
            return text
        statement = maker.trace.statements.get(name, "") if afresh and width > _WIDTHS[0] else ""
        return f"{text} ({maker.trace.run}{statement and ': '}{statement})"

    room = max(sizes.variables, min(sizes.share(10), 8000)) if afresh else sizes.variables
    spare = room - meter.text(view, "\n".join(names))
    if spare < 0:
        shown = meter.cut(view, ", ".join(names), room)
        return f"{shown}… ({len(variables)} in all; %who lists them)"
    lines = dict(zip(names, names, strict=True))
    # The first few variables get full details first, since a name alone says next to nothing.
    for some, width in product([names[:_IN_USE], names], _WIDTHS):
        for name in some:
            longer = line(name, width)
            cost = meter.text(view, longer) - meter.text(view, lines[name])
            if len(longer) > len(lines[name]) and cost <= spare:
                lines[name], spare = longer, spare - cost
    # A list that takes the place of the last one keeps its order, and so its part of the cache.
    return "\n".join(lines[x] for x in (names if view.keeps_history else variables)) or "nothing"


def columns_in(about: str) -> dict[str, str]:
    """Map each column in a variable's description to its type."""
    return {plain or quoted: kind for plain, quoted, kind in _COLUMN.findall(about)}


def misspelt_columns(view: View, code: str) -> str:
    """Name the columns that the code misses only by letter case, or by a space at either end.

    Headers are often saved with such a space, and a model overlooks it in the list of columns.
    """
    nodes, lines = list(ast.walk(parsed(code))), []
    texts = {x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, str)}
    for table in sorted({x.id for x in nodes if isinstance(x, ast.Name)}):
        columns = columns_in((view.variables or {}).get(table, ""))
        lines += [
            f"{table} has no column {text!r}. Write exactly {table}[{column!r}]."
            for text, column in product(sorted(texts - columns.keys()), columns)
            if text.strip().casefold() == column.strip().casefold()
        ]
    return notice("\n".join(lines)) if lines else ""
