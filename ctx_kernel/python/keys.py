"""Which columns of a table, or keys of a dict, a piece of source names."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass
class KeyUse:
    reads: set[str] = field(default_factory=set)  # the keys whose earlier values it needs
    sets: list[str] = field(default_factory=list)  # in order
    is_whole: bool = False  # It also uses the variable in some other way, after setting `sets`.


def key_uses(
    module: ast.Module, is_column: Callable[[str, str], bool], functions: Mapping[str, ast.AST]
) -> dict[str, KeyUse]:
    """Map each name to its use. `is_column` says whether an attribute of a name is a column.

    A call such as `senior(df)` to one of the `functions` uses the keys that its body does.
    """
    uses: dict[str, KeyUse] = {}
    for statement in module.body:
        replaced = statement.targets if isinstance(statement, ast.Assign) else []
        keyed: set[ast.AST] = set()
        found: list[tuple[KeyUse, str]] = []
        for node in ast.walk(statement):  # Each node comes before its children.
            if isinstance(node, ast.Name) and node not in keyed:
                uses.setdefault(node.id, KeyUse()).is_whole = True
            elif isinstance(node, ast.Call):
                variable, keys = _keys_passed(node, functions)
                if variable:
                    keyed.add(variable)
                    use = uses.setdefault(variable.id, KeyUse())
                    use.reads |= set(keys) - set(use.sets)
            elif isinstance(node, ast.Subscript | ast.Attribute):
                variable, keys = _keys_in(node, is_column)
                if not variable:
                    continue
                keyed.add(variable)
                use = uses.setdefault(variable.id, KeyUse())
                if not (node in replaced and node.value is variable):
                    use.reads |= set(keys) - set(use.sets)
                if isinstance(node.ctx, ast.Store):
                    found += [(use, key) for key in keys]
        for use, key in found:
            if not use.is_whole and key not in use.sets:
                use.sets.append(key)
    return uses


def _keys_passed(
    call: ast.Call, functions: Mapping[str, ast.AST]
) -> tuple[ast.Name | None, list[str]]:
    name = call.func.id if isinstance(call.func, ast.Name) else ""
    match call.args, functions.get(name):
        case [ast.Name() as variable], ast.FunctionDef(
            args=ast.arguments([], [parameter]), body=body, decorator_list=[]
        ):
            others = {key: each for key, each in functions.items() if key != name}
            use = key_uses(ast.Module(body, []), lambda *_: False, others).get(parameter.arg)
            if use and not (use.is_whole or use.sets):
                return variable, sorted(use.reads)
    return None, []


def _keys_in(
    node: ast.Subscript | ast.Attribute, is_column: Callable[[str, str], bool]
) -> tuple[ast.Name | None, list[str]]:
    """Read `df.a`, `df["a"]`, `df[["a", "b"]]` and `df.loc[rows, "a"]`."""
    match node:
        case ast.Attribute(ast.Name() as variable, key, ast.Load()) if is_column(variable.id, key):
            return variable, [key]
        case ast.Subscript(ast.Name() as variable, named, ast.Load() | ast.Store()) | ast.Subscript(
            ast.Attribute(ast.Name() as variable, "loc"), ast.Tuple([_, named])
        ):
            items = named.elts if isinstance(named, ast.List) else [named]
            keys = [x.value for x in items if isinstance(x, ast.Constant) and type(x.value) is str]
            if keys and all(keys) and len(keys) == len(items):
                return variable, keys
    return None, []
