"""Work out which variables each new value may have been made from, erring towards too many."""

import ast
import re
from collections.abc import Iterable, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ctx_kernel.python.dataflow import Definitions, Flow, flow_of
from ctx_kernel.python.magics import magics_in
from ctx_kernel.python.source import parsed

ANYTHING = "*"  # the source of a value that was taken from the namespace without naming it
_LOOKUPS = {"globals", "locals", "eval", "exec", "Out", "_oh", "_", "__", "___"}
_LISTING_MAGICS = {"whos", "history", "hist", "notebook", "debug", "pdb"}
_NUMBERED_OUTPUT = re.compile(r"_\d+")


class Derivations:
    """Follows the statements of one kernel, in the order in which they ran."""

    def __init__(self, namespace: Mapping[str, Any], definitions: Definitions) -> None:
        self._namespace, self._definitions = namespace, definitions
        # A lambda or a method looks its global names up only when it is called.
        self._looks_up: dict[str, set[str]] = {}

    def of(self, flows: list[Flow], changed: Iterable[str], failed: bool) -> dict[str, list[str]]:
        """Map each variable that a run set to the variables, from before it, that went into it.

        `changed` are the variables that the run was seen to change, whatever its source says.
        """
        made: dict[str, set[str]] = {}
        everything: set[str] = set()
        for flow in flows:
            reads = self._reads(flow, made)
            sources = set[str]().union(*(made.get(name, {name}) for name in reads))
            everything |= sources
            # A loop may not run, and after an error any statement may not have.
            is_sure = not failed and not flow.text.startswith(("for ", "async ", "with "))
            for name in (flow.writes - flow.deletes) | self._handed_over(flow):
                is_replaced = is_sure and name in flow.binds
                made[name] = sources | (set() if is_replaced else made.get(name, {name}))
                self._note_code(name, flow, reads, is_replaced)
                if flow.text.startswith(("import ", "from ")) and self._is_a_library(name):
                    del made[name]
        explained = set[str]().union(*(flow.writes for flow in flows))
        made |= {x: everything | made.get(x, {x}) for x in changed if x not in explained}
        return {name: sorted(sources) for name, sources in sorted(made.items())}

    def _reads(self, flow: Flow, made: dict[str, set[str]]) -> set[str]:
        reads = flow.reads.union(*(self._looks_up.get(name, ()) for name in flow.reads))
        reads |= set[str]().union(*(self._globals_of(name) for name in reads - flow.reads))
        return reads | {ANYTHING} if _looks_up_unnamed(reads - made.keys()) else reads

    def _globals_of(self, name: str) -> set[str]:
        return flow_of(name, self._definitions).reads if name in self._definitions else set()

    def _note_code(self, name: str, flow: Flow, reads: set[str], is_replaced: bool) -> None:
        kept = set() if is_replaced else self._looks_up.get(name, set())
        has_code = "lambda" in flow.text or any(
            x in self._definitions or self._looks_up.get(x) for x in reads
        )
        value = self._namespace.get(name)
        can_hold_code = callable(value) or _is_holder(value)
        self._looks_up[name] = kept | reads if has_code and can_hold_code else kept

    def _handed_over(self, flow: Flow) -> set[str]:
        """Return the containers that a call may fill, as in `heappush(heap, pay)`."""
        if not (holders := {x for x in flow.reads if _is_holder(self._namespace.get(x))}):
            return set()
        given: list[ast.expr] = []
        for node in ast.walk(parsed(flow.text)):
            match node:
                case ast.Expr(ast.Call(ast.Name("print" | "display"))):
                    pass
                case ast.Expr(ast.Call(function, arguments, keywords)):
                    given += [function, *arguments[:1], *(each.value for each in keywords)]
        return holders.intersection(map(_root_name, given))

    def _is_a_library(self, name: str) -> bool:
        kinds = ModuleType | FunctionType | BuiltinFunctionType | type
        return name not in self._namespace or issubclass(type(self._namespace[name]), kinds)


def may_show_any_variable(source: str) -> bool:
    """Whether the output of this code may hold variables that the code does not name."""
    is_listing = any(magic.name in _LISTING_MAGICS for magic in magics_in(source))
    is_indirect = "vars()" in source or "user_ns" in source
    return is_listing or is_indirect or _looks_up_unnamed(flow_of(source).reads)


def _looks_up_unnamed(reads: set[str]) -> bool:
    """Whether code that reads these names can get at a variable, or an output, by another way."""
    return any(name in _LOOKUPS or _NUMBERED_OUTPUT.fullmatch(name) for name in reads)


def _is_holder(value: Any) -> bool:
    kind = type(value)
    module = vars(type)["__module__"].__get__(kind)  # A metaclass may raise.
    is_array = module == "numpy" and kind.__name__ == "ndarray"
    return is_array or issubclass(kind, list | dict | set) or module in ("__main__", "collections")


def _root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
