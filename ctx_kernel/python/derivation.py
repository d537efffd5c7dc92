"""Work out which variables each new value may have been made from, erring towards too many."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PureWindowsPath
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ctx_kernel.digest import digest
from ctx_kernel.python.dataflow import Definitions, Flow, flow_of
from ctx_kernel.python.magics import magics_in, python_of
from ctx_kernel.python.source import parsed

ANYTHING = "*"  # the source of a value that was taken from the namespace without naming it
_LOOKUPS = {"globals", "locals", "eval", "exec", "Out", "_oh", "_", "__", "___"}
_LISTING_MAGICS = {"whos", "history", "hist", "notebook", "debug", "pdb", "tb"}
_FILE_NAME = re.compile(r"[^\n]{1,200}\.[A-Za-z]\w{0,7}")
_QUERY = re.compile(r"\b(?:from|pivot|unpivot|summarize|describe)\s", re.IGNORECASE)
_WRITERS = ("to_", "write", "dump", "save", "sink", "register", "insert", "executemany")
_NAME = re.compile(r"\w+")
_NUMBERED_OUTPUT = re.compile(r"_\d+")


class Derivations:
    """Follows the statements of one kernel, in the order in which they ran."""

    def __init__(self, namespace: Mapping[str, Any], definitions: Definitions) -> None:
        self._namespace, self._definitions = namespace, definitions
        # A lambda or a method looks its global names up only when it is called.
        self._looks_up: dict[str, set[str]] = {}
        self._imported: set[str] = set()
        self._parts_set: set[str] = set()
        self.last_read: set[str] = set()  # all that went into the latest run, and so its output

    def of(self, flows: list[Flow], changed: Iterable[str], failed: bool) -> dict[str, list[str]]:
        """Map each variable that a run set to the variables, from before it, that went into it.

        `changed` are the variables that the run was seen to change, whatever its source says.
        """
        made: dict[str, set[str]] = {}
        everything: set[str] = set()
        for flow in flows:
            reads = self._reads(flow, made)
            self._imported = (self._imported - flow.binds) | flow.imports.keys()
            sources = set[str]().union(*(made.get(name, {name}) for name in reads))
            sources |= {x for name in self._quoted(flow) for x in made.get(name, {name})}
            parts_read, parts_set = self._parts_of_modules(flow)
            sources |= {x for name in parts_read for x in made.get(name, {name})}
            everything |= sources
            made |= dict.fromkeys(parts_set, sources)
            # A loop may not run, and after an error any statement may not have.
            is_sure = not failed and not flow.text.startswith(("for ", "async ", "with "))
            for name in (flow.writes - flow.deletes) | self._handed_over(flow):
                if name not in flow.binds and self._is_a_module(name):
                    continue
                is_replaced = is_sure and name in flow.binds
                made[name] = sources | (set() if is_replaced else made.get(name, {name}))
                self._note_code(name, flow, reads, is_replaced)
                if flow.text.startswith(("import ", "from ")) and self._is_a_library(name):
                    del made[name]
        self.last_read = everything
        explained = set[str]().union(*(flow.writes for flow in flows))
        made |= {x: everything | made.get(x, {x}) for x in changed if x not in explained}
        return {name: sorted(sources) for name, sources in sorted(made.items())}

    def _reads(self, flow: Flow, made: dict[str, set[str]]) -> set[str]:
        reads = flow.reads.union(*(self._looks_up.get(name, ()) for name in flow.reads))
        reads |= set[str]().union(*(self._globals_of(name) for name in reads - flow.reads))
        return reads | {ANYTHING} if _looks_up_unnamed(reads - made.keys()) else reads

    def _quoted(self, flow: Flow) -> Iterator[str]:
        """Yield the files and variables that a statement names in text, as in SQL or after `!`."""
        code, known = parsed(flow.text), self._namespace  # A saved notebook has no variables.
        yield from sources_of_files(file_names(code))
        for query in filter(_QUERY.search, _texts_in(code)):
            yield from (x for x in _NAME.findall(query) if not known or _is_table(known.get(x)))
        if not any(magic.is_ours for magic in magics_in(flow.text)):
            for line in set(flow.text.splitlines()) - set(python_of(flow.text).splitlines()):
                yield from sources_of_files(re.findall(r"[\w.-]+", line))
                names = set(_NAME.findall(line)) - flow.binds
                yield from names & known.keys() if known else names

    def _parts_of_modules(self, flow: Flow) -> tuple[set[str], set[str]]:
        """Return the attributes of modules that a statement reads and sets, such as `os.environ`.

        They count as variables. If the module did, it would pass that on to all that uses it.
        """
        changed = set(filter(self._is_a_module, flow.changes))
        if not (changed or any(x.partition(".")[0] in flow.reads for x in self._parts_set)):
            return set(), set()
        read, written = set[str](), set[str]()
        for node in ast.walk(parsed(flow.text)):
            match node:
                case ast.Attribute(ast.Name(module), "getenv"):
                    read.add(f"{module}.environ")
                case ast.Attribute(ast.Name(module), name, context):
                    read.add(f"{module}.{name}")
                    if module in changed and (name == "environ" or isinstance(context, ast.Store)):
                        written.add(f"{module}.{name}")
                case ast.Subscript(ast.Attribute(ast.Name(module), name), _, ast.Store()):
                    written.update([f"{module}.{name}"] * (module in changed))
        self._parts_set |= written
        return read & self._parts_set, written

    def _is_a_module(self, name: str) -> bool:
        if name in self._namespace:
            return type(self._namespace[name]) is ModuleType
        return name in self._imported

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
        """Return what a call may fill, as in `heappush(heap, pay)` or `pay.to_sql("t", con)`."""
        holders = {x for x in flow.reads if _is_holder(self._namespace.get(x))}
        stores = {x for x in flow.reads if _is_store(self._namespace.get(x))}
        if not (holders or stores):
            return set()
        given, written = list[ast.expr](), list[ast.expr]()
        for node in ast.walk(parsed(flow.text)):
            match node:
                case ast.Call(function, arguments, keywords):
                    if name_called(node).startswith(_WRITERS):
                        written += [function, *arguments, *(each.value for each in keywords)]
                case ast.Expr(ast.Call(ast.Name("print" | "display"))):
                    pass
                case ast.Expr(ast.Call(function, arguments, keywords)):
                    given += [function, *arguments[:1], *(each.value for each in keywords)]
        return (holders & {*map(_root_name, given)}) | (stores & {*map(_root_name, written)})

    def _is_a_library(self, name: str) -> bool:
        kinds = ModuleType | FunctionType | BuiltinFunctionType | type
        return name not in self._namespace or issubclass(type(self._namespace[name]), kinds)


def with_foreign_body(source: str, flows: list[Flow]) -> list[Flow]:
    """Add a statement for the body of a cell magic that is not Python, such as `%%sql`."""
    is_foreign = source.lstrip().startswith("%%") and python_of(source).strip() == "None"
    return [Flow(source), *flows] if is_foreign else flows


def file_names(code: ast.AST) -> set[str]:
    """Take each text in the code for a path, with either slash, and return its last part."""
    return {PureWindowsPath(text).name for text in _texts_in(code)}


def name_called(call: ast.Call) -> str:
    """Return the last name of the function or method that is called."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def sources_of_files(names: Iterable[str]) -> set[str]:
    """Return what stands for these files among a value's sources. A name may be a secret."""
    return {f"file {digest(name)[:8]}" for name in names if _FILE_NAME.fullmatch(name)}


def may_show_any_variable(source: str) -> bool:
    """Whether the output of this code may hold variables that the code does not name."""
    is_listing = any(magic.name in _LISTING_MAGICS for magic in magics_in(source))
    is_indirect = "vars()" in source or "user_ns" in source
    return is_listing or is_indirect or _looks_up_unnamed(flow_of(source).reads)


def _looks_up_unnamed(reads: set[str]) -> bool:
    """Whether code that reads these names can get at a variable, or an output, by another way."""
    return any(name in _LOOKUPS or _NUMBERED_OUTPUT.fullmatch(name) for name in reads)


def _texts_in(code: ast.AST) -> Iterator[str]:
    values = (node.value for node in ast.walk(code) if isinstance(node, ast.Constant))
    return (value for value in values if isinstance(value, str))


def _is_table(value: Any) -> bool:
    name: str = vars(type)["__name__"].__get__(type(value))
    return name.endswith(("Frame", "Table", "Relation"))


def _is_store(value: Any) -> bool:
    """Whether it is a buffer or a database, from which what is written can be read back."""
    name: str = vars(type)["__name__"].__get__(type(value))
    return name.endswith(("IO", "Connection", "Engine", "Cursor", "Session"))


def _is_holder(value: Any) -> bool:
    kind = type(value)
    module = vars(type)["__module__"].__get__(kind)  # A metaclass may raise.
    is_array = module == "numpy" and kind.__name__ == "ndarray"
    return is_array or issubclass(kind, list | dict | set) or module in ("__main__", "collections")


def _root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
