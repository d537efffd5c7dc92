"""Apply the user's definitions for a small model, which would not call them.

It is told that each term is a column, and that excluded rows are gone. A first line in its step
makes that true of a copy of the table, and the rest of the step then works on the copy.
"""

import ast
import copy
import re

from ctx_kernel.context import rules
from ctx_kernel.context.items import AssistantMessage, Item, UserMessage, calls_in, notice, text_of
from ctx_kernel.context.phrases import SENTENCE_END
from ctx_kernel.journal.records import Defined
from ctx_kernel.python import formulas
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.source import parsed

_REMARK = "  # with your definitions"
_FIRST_LINES = re.compile(rf"^_(\w+) = .*{_REMARK}\n", re.MULTILINE)
_BY_ROW = re.compile(r"\.(?:isna|notna|isin|between|abs|round|str\.\w+)$")


def is_table(about: str) -> bool:
    return about.startswith("pandas.DataFrame ")


def is_test(code: str) -> bool:
    return bool(re.search(r"[<>&|~]|[=!]=|\b(?:and|or|not|in|isna)\b", code))


def listing(held: rules.Rules, variables: dict[str, str]) -> str:
    """List the standing instructions for the model. The text is empty if there are none."""
    applied = _applicable(held, variables)
    lines = [rules.worded(x) for x in held.in_force if x not in applied]
    lines = [rules.HEADING, *lines] if lines else []
    for table in dict.fromkeys(x.table for x in applied):
        own = [x for x in applied if x.table == table]
        if columns := [x for x in own if not x.excludes]:
            lines.append(f"{table} has these columns too. Use them as they are:")
            lines += [f"{table}['{x.name}'] is {x.code}" for x in columns]
        # Without a pattern to follow, the model puts such a column after an `if`.
        if test := next((f"{table}['{x.name}']" for x in columns if is_test(x.code)), ""):
            lines.append(f"Select rows like {table}[{test}], and the others like {table}[~{test}].")
        if gone := " or ".join(x.code for x in own if x.excludes):
            lines.append(f"Rows where {gone} are already removed from {table}.")
    return notice("\n".join(lines)) if lines else ""


def question_in(items: list[Item]) -> str:
    """Return the latest prompt, without the sentences that have just defined something."""
    turn = [item for item in items if item.turn == items[-1].turn]
    calls = (y for x in turn if isinstance(x, AssistantMessage) for y in calls_in(x.blocks))
    defining = {call["input"].get("words") for call in calls if call["name"] == "define"}
    prompts = [x for x in turn if isinstance(x, UserMessage) and x.topic == "prompt"]
    sentences = (y.strip() for x in prompts[:1] for y in SENTENCE_END.split(text_of(x.content)))
    return " ".join(x for x in sentences if x not in defining)


def named_in(question: str, held: rules.Rules, variables: dict[str, str]) -> list[Defined]:
    return [x for x in _applicable(held, variables) if not x.excludes and _names(question, x)]


def selections(question: str, held: rules.Rules, variables: dict[str, str]) -> list[str]:
    """List the lines with which a step for this question may begin.

    Left to itself, the model often computes the figure for the whole table, even when told not to.
    Given the choice, it tends to take a term's rows when it was asked about the others.
    """
    lines = []
    for x in (each for each in named_in(question, held, variables) if is_test(each.code)):
        lines.append(f"not_{x.name}_rows = {x.table}[~{x.table}['{x.name}']]\n")
        if not _names(question, x, before="no[tn][ -]"):
            lines.append(f"{x.name}_rows = {x.table}[{x.table}['{x.name}']]\n")
    return lines


def _names(question: str, term: Defined, before: str = "") -> bool:
    return bool(re.search(rf"(?i)\b{before}{term.name.replace('_', '[_ -]')}s?\b", question))


def applied(code: str, held: rules.Rules, variables: dict[str, str], prompt: str = "") -> str:
    definitions, flow = _applicable(held, variables), flow_of(code)
    words, first_lines = set(re.findall(r"\w+", code)), []
    renamed = {x.name: f"_{x.name}" for x in definitions if x.name in flow.binds}
    if any(f"{x.name}_rows" in code for x in definitions):
        # What is made from a term's rows goes stale with it, and the model would use it again. So
        # it is kept out of the list of variables, unless the user has named it.
        made = flow.binds - variables.keys() - set(re.findall(r"\w+", prompt))
        assigned = (x for x in made if re.search(rf"(?m)^{x} = ", code) and x[0] != "_")
        renamed |= {name: f"_{name}" for name in assigned}
    for table in dict.fromkeys(x.table for x in definitions if x.table in flow.reads):
        own = [x for x in definitions if x.table == table]
        columns = [x.name for x in own if not x.excludes and x.name in words]
        if table in flow.writes and not columns:  # The user wants the table itself changed.
            continue
        rows = table
        for exclusion in (x for x in own if x.excludes):
            rows = f"{exclusion.name}({rows})"
        if columns:
            rows += f".assign({', '.join(f'{name}={name}' for name in columns)})"
        if rows != table:
            first_lines.append(f"_{table} = {rows}{_REMARK}")
            renamed = {name: f"_{table}[{name!r}]" for name in columns} | renamed
            renamed[table] = f"_{table}"
    return "\n".join([*first_lines, _renamed(code, renamed)]) if renamed else code


def as_written(code: str) -> str:
    """Take the first lines out again, or the model would spend its time copying them."""
    for table in _FIRST_LINES.findall(code):
        code = re.sub(rf"\b_{table}\b", table, _FIRST_LINES.sub("", code))
    return re.sub(r"\b_(\w+_rows)\b", r"\1", code)


def _renamed(code: str, names: dict[str, str]) -> str:
    tree = copy.deepcopy(parsed(code))  # The parsed tree is shared.
    called = {x.func for x in ast.walk(tree) if isinstance(x, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in called:
            node.id = names.get(node.id, node.id)
    return ast.unparse(tree)


def _applicable(held: rules.Rules, variables: dict[str, str]) -> list[Defined]:
    """The model has to call a metric, a whole function, or SQL itself, as any model does."""
    return [
        each
        for each in held.definitions.values()
        if each.language == "python" and is_table(variables.get(each.table, ""))
        if each.excludes or _is_column(each, held)
    ]


def _is_column(term: Defined, held: rules.Rules) -> bool:
    """A formula has a value for each row if it uses a column without summing it up."""

    def varies(node: ast.AST) -> bool:
        if isinstance(node, ast.Name):
            base = held.definitions.get(node.id) if node.id in term.builds_on else None
            return not base or _is_column(base, held)
        return not _sums_up(node) and any(map(varies, ast.iter_child_nodes(node)))

    code = re.sub(r"`[^`]+`", "column", term.code)
    return not formulas.is_function(code) and varies(parsed(code))


def _sums_up(node: ast.AST) -> bool:
    """Any call may, but for the few methods that are known to work row by row."""
    return isinstance(node, ast.Call) and not _BY_ROW.search(ast.unparse(node.func))
