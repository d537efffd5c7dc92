"""Which names each statement reads, binds and changes, as far as its source shows."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeGuard

from ctx_kernel.python.magics import magics_in
from ctx_kernel.python.source import COMPREHENSION, DEFINITION, parsed

Definitions = dict[str, ast.stmt]  # the user's functions and classes, by name

# Tables have methods of these names that return a new table, so these count only as a statement.
_MAY_CHANGE = {
    *("add", "append", "clear", "discard", "extend", "fill", "insert", "put", "remove"),
    *("resize", "reverse", "sort", "update", "appendleft", "insert_column", "replace_column"),
}
_CHANGES = {
    *("pop", "popitem", "popleft", "setdefault", "drop_in_place"),
    *("fit", "partial_fit", "fit_transform", "fit_predict", "set_params"),
}
# These packages only look at the data that they are handed.
VIEWERS = (
    *("IPython", "matplotlib", "seaborn", "plotly", "altair", "bokeh", "pandas", "polars", "tqdm"),
    *("sklearn", "statsmodels", "scipy", "pprint", "json", "pickle", "logging", "builtins"),
)
_IN_A_QUERY = re.compile(r"(?:@|\b(?:from|join|pivot|unpivot)\s+)([^\W\d]\w*)", re.IGNORECASE)
_BOUND_BY_SQL = re.compile(r"\s*(?:-\S+\s+(?:[^\s<]+\s+)??)*?(\w+)\s*=?\s*<<")  # `%%sql result <<`
_IN_A_TEMPLATE = re.compile(r"\{\{\s*(\w+)")


class Call(NamedTuple):
    """A call whose effect the source does not show."""

    path: str  # such as "np.random.shuffle" or "rows.sort"
    given: frozenset[str]  # the names whose objects, or parts of them, it is handed
    is_statement: bool  # If its result is dropped, it is called for some effect.
    is_bare: bool  # It has no arguments.

    @property
    def root(self) -> str:
        return self.path.partition(".")[0]


@dataclass
class Flow:
    """What one or more statements do to names. `reads` holds the names they need from earlier."""

    text: str = ""
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)  # in place
    deletes: set[str] = field(default_factory=set)
    may_keep: set[str] = field(default_factory=set)  # read only because a branch may not bind them
    imports: dict[str, str] = field(default_factory=dict)  # the full name behind each
    calls: set[Call] = field(default_factory=set)

    @property
    def writes(self) -> set[str]:
        return self.binds | self.changes | self.deletes

    def then(self, later: "Flow") -> None:
        self.may_keep |= later.may_keep - self.binds - self.reads
        self.reads |= later.reads - self.binds
        self.binds |= later.binds
        self.changes |= later.changes
        self.deletes = (self.deletes - later.binds) | later.deletes
        self.imports |= later.imports
        self.calls |= later.calls


def statements(source: str, definitions: Definitions) -> list[Flow]:
    """Return the flow of each statement, and add the functions and classes to `definitions`."""
    lines, flows = re.split(r"\r\n?|\n", source), list[Flow]()
    aliases: dict[str, set[str]] = {}
    last_line: int | None = None
    queries = [x for x in magics_in(source) if x.name == "sql"]
    for node in parsed(source).body:
        if isinstance(node, DEFINITION):
            definitions[node.name] = node
        flow = _FlowReader(definitions, aliases, {}).read([node])
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
        if isinstance(node, ast.If | ast.Try | ast.While | ast.Match):
            flow.may_keep = flow.binds - flow.reads - _surely_bound([node])
            flow.reads |= flow.may_keep
        flow.text = "\n".join(lines[first - 1 : node.end_lineno])
        for magic in (x for x in queries if node.lineno - 1 in x.rows):
            query = f"{magic.line}\n{magic.body or ''}"
            flow.reads.update(_IN_A_TEMPLATE.findall(query))
            flow.binds.update(bound.groups() if (bound := _BOUND_BY_SQL.match(query)) else ())
        if flows and node.lineno == last_line:  # after a semicolon
            flows[-1].then(flow)
        else:
            flows.append(flow)
        last_line = node.end_lineno
    return flows


def combined(flows: Iterable[Flow]) -> Flow:
    whole = Flow()
    for flow in flows:
        whole.then(flow)
    return whole


def flow_of(source: str, definitions: Definitions | None = None) -> Flow:
    return combined(statements(source, dict(definitions or {})))


class _FlowReader(ast.NodeVisitor):
    """Visits nodes in the order of execution, so that a name which is bound first is not a read."""

    def __init__(
        self, definitions: Definitions, aliases: dict[str, set[str]], bodies: dict[ast.AST, Flow]
    ) -> None:
        self._definitions, self._aliases = definitions, aliases
        self._bodies = bodies  # the flow of each function met so far, so that it is read once
        self._flow = Flow()
        self._statement: ast.AST | None = None  # the latest expression whose result is dropped

    def read(self, nodes: Iterable[ast.AST]) -> Flow:
        try:
            self._visit_all(nodes)
        except RecursionError:  # an expression of many hundreds of terms
            self._flow.reads |= {x.id for node in nodes for x in ast.walk(node) if _is_name(x)}
        return self._flow

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._bind(node.id)
        elif isinstance(node.ctx, ast.Del):
            self._flow.deletes.add(node.id)
        else:
            self._flow.then(Flow(reads={node.id}))
            self._call(node.id)  # whoever is handed a function may call it

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str):
            self._flow.then(Flow(reads=set(_IN_A_QUERY.findall(node.value))))

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> None:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            self._change(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.visit_Attribute(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._visit_all([node.value, *node.targets])
        for target in node.targets:
            if isinstance(target, ast.Name) and isinstance(node.value, ast.Name):
                self._aliases[target.id] = self._named_by(node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit_all([node.value, node.target] if node.value else [])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._visit_all([node.value, node.target])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._flow.then(Flow(reads=self._named_by(node.target)))
        self._visit_all([node.value, node.target])
        self._change(node.target)

    def visit_For(self, node: ast.For) -> None:
        self._visit_all([node.iter, node.target])
        parts = getattr(node.iter, "elts", [node.iter])
        held = set().union(*(self._named_by(getattr(x, "func", x)) for x in parts))
        for target in filter(_is_name, ast.walk(node.target)):
            self._aliases[target.id] = held
        self._visit_all([*node.body, *node.orelse])

    def visit_Expr(self, node: ast.Expr) -> None:
        self._statement = node.value
        self.visit(node.value)
        match node.value:
            case ast.Call(ast.Attribute(target, method)) if method in _MAY_CHANGE:
                self._change(target)
            case ast.Call(ast.Attribute(_, "shuffle") | ast.Name("setattr"), [target, *_]):
                self._change(target)

    def visit_Call(self, node: ast.Call) -> None:
        match node:
            case ast.Call(ast.Name("exec" | "eval"), [ast.Constant(str(code))], []):
                self._visit_all(parsed(code).body)
                return
        self.generic_visit(node)
        given = {each.arg: each.value for each in node.keywords}
        is_in_place = "inplace" in given and getattr(given["inplace"], "value", True)
        if isinstance(node.func, ast.Attribute) and (is_in_place or node.func.attr in _CHANGES):
            self._change(node.func.value)
        if "out" in given:
            self._change(given["out"])
        if isinstance(node.func, ast.Name):
            self._call(node.func.id, node)
        handed = frozenset[str]().union(*map(self._handed, [*node.args, *given.values()]))
        root, dot, rest = _path_of(node.func).partition(".")
        if root and (dot or not isinstance(self._definitions.get(root), ast.FunctionDef)):
            for name in {root} | self._aliases.get(root, set()):
                how = node is self._statement, not (node.args or given)
                self._flow.calls.add(Call(name + dot + rest, handed, *how))

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for each in node.names:
            self._bind(name := each.asname or each.name.partition(".")[0])
            parts = [getattr(node, "module", ""), each.name if each.asname else name]
            self._flow.imports[name] = ".".join(filter(None, parts))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.visit_Import(node)

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, DEFINITION):
            defaults = node.bases if isinstance(node, ast.ClassDef) else node.args.defaults
            self._visit_all([*node.decorator_list, *defaults])
            if isinstance(node, ast.ClassDef):  # its body runs now, and its methods later
                body = [x for x in node.body if not isinstance(x, DEFINITION)]
                self._flow.then(Flow(reads=self._read_scope(body).reads))
            self._bind(node.name)
        elif isinstance(node, COMPREHENSION | ast.Lambda):
            if not isinstance(node, ast.Lambda):
                self.visit(node.generators[0].iter)  # before its own names exist
            inner = self._read_scope(ast.iter_child_nodes(node))
            own, loops = inner.binds | _parameters(node).keys(), getattr(node, "generators", [])
            # In a comprehension, `:=` binds a name outside it.
            named = {x.target.id for x in ast.walk(node) if loops and isinstance(x, ast.NamedExpr)}
            self._flow.then(Flow("", inner.reads - own, named & own, inner.changes - own))
            held = set[str]().union(*(self._handed(loop.iter) for loop in loops))
            self._add_calls(inner, dict.fromkeys(own, held))
        else:
            super().generic_visit(node)

    def _call(self, name: str, call: ast.Call | None = None) -> None:
        """Add what calling `name` does to global names, and to the arguments of `call`."""
        for function in _functions_in(self._definitions.get(name)):
            body, parameters = self._body_of(function), _parameters(function)
            shared = {
                x for node in ast.walk(function) if isinstance(node, ast.Global) for x in node.names
            }
            own = (body.binds - shared) | parameters.keys()
            self._flow.then(Flow("", body.reads - own, body.binds - own, body.changes - own))
            outer: dict[str, set[str]] = {name: set() for name in own}
            if call and function is self._definitions[name]:
                given = dict(zip(parameters, call.args, strict=False))
                given |= {str(each.arg): each.value for each in call.keywords}
                # After `table = table.copy()`, the caller's table is safe.
                for parameter in (parameters.keys() - body.binds) & given.keys():
                    outer[parameter] = self._handed(given[parameter])
                    if parameter in body.changes:
                        self._change(given[parameter])
            self._add_calls(body, outer)

    def _add_calls(self, inner: Flow, outer: dict[str, set[str]]) -> None:
        """Add the calls of an inner scope. `outer` says what each of its own names stands for."""
        for call in list(inner.calls):
            given = frozenset[str]().union(*(outer.get(name, {name}) for name in call.given))
            for root in outer.get(call.root, {call.root}):
                path = root + call.path.removeprefix(call.root)
                self._flow.calls.add(call._replace(path=path, given=given))

    def _body_of(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Flow:
        if function not in self._bodies:
            self._bodies[function] = Flow()  # so that a recursive function is not read for ever
            self._bodies[function] = self._read_scope(function.body)
        return self._bodies[function]

    def _read_scope(self, nodes: Iterable[ast.AST]) -> Flow:
        return _FlowReader(self._definitions, {}, self._bodies).read(nodes)

    def _bind(self, name: str) -> None:
        self._flow.binds.add(name)
        self._aliases.pop(name, None)

    def _change(self, target: ast.AST) -> None:
        self._flow.changes |= self._named_by(target)

    def _named_by(self, target: ast.AST) -> set[str]:
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        if not isinstance(target, ast.Name):
            return set()
        return {target.id} | self._aliases.get(target.id, set())

    def _handed(self, value: ast.AST) -> set[str]:
        if isinstance(value, ast.List | ast.Tuple):
            return set[str]().union(*map(self._handed, value.elts))
        return self._named_by(value.value if isinstance(value, ast.Starred) else value)

    def _visit_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.visit(node)


def _surely_bound(body: list[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for node in body:
        if isinstance(node, ast.If):
            names |= _surely_bound(node.body) & _surely_bound(node.orelse)
        elif isinstance(node, ast.Assign):
            names |= {target.id for target in node.targets if _is_name(target)}
    return names


def _path_of(function: ast.AST) -> str:
    """Write what is called as a dotted name, or return "" if it is the result of an expression."""
    match function:
        case ast.Name(name):
            return name
        case ast.Attribute(value, name):
            return (path := _path_of(value)) and f"{path}.{name}"
        case ast.Subscript(value):
            return _path_of(value)
    return ""


def _functions_in(definition: ast.stmt | None) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for node in definition.body if isinstance(definition, ast.ClassDef) else [definition]:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield node


def _parameters(node: ast.AST) -> dict[str, None]:
    """Return the names of a function's parameters, as an ordered set."""
    arguments = ast.walk(node.args) if hasattr(node, "args") else ()
    return dict.fromkeys(each.arg for each in arguments if isinstance(each, ast.arg))


def _is_name(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name)
