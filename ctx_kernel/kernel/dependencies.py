"""Put a run's source and what was observed of it together, as what it read and wrote.

Where neither shows whether a call changed a variable, it is taken to have changed it.
"""

import ast
import builtins
import inspect
import re
import secrets
import textwrap
from functools import lru_cache
from types import CodeType

from ctx_kernel.context.lineage import UNCHANGED
from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.fingerprints import Fingerprint
from ctx_kernel.kernel.observer import RUNS_TEXT, Observation
from ctx_kernel.kernel.snapshots.kinds import is_users_module
from ctx_kernel.python import dataflow
from ctx_kernel.python.dataflow import Call
from ctx_kernel.python.keys import key_uses
from ctx_kernel.python.magics import lines_of, magics_in, python_of
from ctx_kernel.python.source import parsed

_SALT = secrets.token_hex()  # A small value could be guessed from a plain digest.
# A magic names a variable as in `{{floor}}`, `$floor`, `:floor` or `FROM df`.
_IN_A_MAGIC = re.compile(r"(?:[{$:]|\b(?:from|join|for \w+ in|if)\s)\s*(\w+)", re.IGNORECASE)
_READS = re.compile("read|load|open")
_CACHED = type(lru_cache(len))


def trace_of(seen: Observation, cell: str, started: float) -> Traced:
    return _Run(seen).trace(cell, started)


class _Run:
    def __init__(self, seen: Observation) -> None:
        self._seen, self._after, self._module = seen, seen.after, parsed(seen.source)
        known = {name: _definition(x.code) for name, x in seen.after.items() if x.code}
        self._functions = {name: node for name, node in known.items() if node}
        self._flows = dataflow.statements(seen.source, dict(self._functions))
        self._forget_unreached()
        self._flow = flow = dataflow.combined(self._flows)
        # After an error, or in a branch, a name may have kept the value that it had.
        unsure = (flow.binds - flow.reads if seen.failed else set()) | flow.may_keep
        unsure -= flow.imports.keys()
        self._bound = (flow.binds & seen.after.keys()) | seen.rebound
        self._unnamed = self._looked_up(flow.reads) - flow.binds
        if flow.reads & RUNS_TEXT:
            self._unnamed |= seen.words - flow.binds
        reads = (flow.reads - flow.may_keep) | flow.deletes | (unsure - seen.rebound)
        possible = self._possible_reads() - self._bound - self._unnamed
        self._unnamed |= possible
        self._reads = (reads | self._unnamed) & seen.existed
        self._may_keep = (unsure | (possible - reads)) & self._reads
        undefined = (reads | flow.binds) - seen.existed - seen.rebound - vars(builtins).keys()
        self._lacks = undefined if seen.failed else set()
        self._calls = {x._replace(is_statement=self._has_effect(x)) for x in flow.calls}

    def trace(self, cell: str, started: float) -> Traced:
        seen, flow, after = self._seen, self._flow, self._after
        doubtful = set[str]().union(*map(self._may_change, self._calls)) | flow.changes
        doubtful |= {x for x in self._reads & after.keys() if after[x].kind == "iterator"}
        doubtful = {x for x in doubtful & after.keys() if after[x].kind != "fixed"}
        doubtful -= self._only_query()
        doubtful |= {x for x in self._set_modules() if is_users_module(after[x].module)}
        in_place = (seen.changed | set(filter(self._is_taken_as_changed, doubtful))) - self._bound
        parts = {x: _parts(after[x]) for x in in_place | (self._bound & after.keys())}
        uses, sets = self._keys(in_place)
        for name in in_place:
            if self._is_only_called(name):
                # A second run of the cell is taken to replace its first, as a query does.
                given = [after[x].parts for x in sorted(self._reads - {name}) if x in after]
                parts[name][label := _salted(cell)] = _salted(seen.source, given)
                uses[name], sets[name] = [], [label]
            elif after[name].kind == "database":  # Fetching rows leaves it the same handle.
                parts[name] = {"": UNCHANGED, _salted(cell): ""}
        for name in self._sharing(in_place & flow.changes - uses.keys()) - self._bound:
            if not after[name].is_whole and name not in in_place:
                in_place.add(name)
                parts[name] = _parts(after[name])
        writes = {x: _salted(y) if all(y.values()) else "" for x, y in sorted(parts.items())}
        writes |= dict.fromkeys(sorted(seen.rebound - after.keys()), "deleted")
        reads = set(self._reads)
        for name, (state, is_seeded) in self._generators().items():
            writes[name] = _salted(state)
            reads |= set() if is_seeded else {name}
        made = set[int]().union(*(after[x].objects for x in writes.keys() & after.keys()))
        return Traced(
            cell,
            started,
            writes,
            sorted(reads),
            statements={x: each.text for each in self._flows for x in each.writes & writes.keys()},
            parts={name: each for name, each in parts.items() if len(each) > 1},
            uses_parts=uses,
            sets_parts=sets,
            in_place=sorted(in_place),
            may_change=sorted((doubtful | self._set_modules()) - flow.imports.keys()),
            may_keep=sorted(self._may_keep),
            lacks=sorted(self._lacks),
            aliased=sorted(x for x in writes.keys() & after.keys() if len(self._sharing({x})) > 1),
            holds=[
                name
                for name in sorted((reads & after.keys()) - writes.keys())
                if not made.isdisjoint(after[name].objects)
            ],
            constants=sorted(self._constants() & writes.keys()),
            code="" if self._shows_an_input(reads & writes.keys()) else _salted(seen.source),
            accesses=seen.accesses,
            **vars(seen.versions),
        )

    def _forget_unreached(self) -> None:
        """A run that stopped early did not make the names below, whose values are left over."""
        source, line = self._seen.source, self._seen.stopped_at
        if not line or any(magic.body is not None for magic in magics_in(source)):
            return
        # IPython drops a cell's leading blank lines before it numbers them.
        line += next((at for at, text in enumerate(lines_of(source)) if text.strip()), 0)
        body = self._module.body
        done = [x for x in body if (x.end_lineno or 0) < line]
        # A block, or a line of several statements, may have bound names before it stopped.
        last = [x for x in body if x not in done and x.lineno <= line]
        if len(last) > 1 or any(hasattr(x, "body") for x in last):
            done += last
        reached = dataflow.flow_of(ast.unparse(ast.Module(done, []))).binds | self._seen.rebound
        for flow in self._flows:
            unreached = (flow.binds & self._seen.existed) - reached - flow.imports.keys()
            flow.binds, flow.reads = (
                flow.binds - unreached,
                flow.reads - (flow.may_keep & unreached),
            )
            flow.may_keep -= unreached

    def _possible_reads(self) -> set[str]:
        """Find what a magic, a model's formula, `pd.eval` or a function's cache may rest on."""
        source = self._seen.source
        names = set(_IN_A_MAGIC.findall(source)) if python_of(source) != source else set()
        has_eval = any(call.path.endswith(".eval") for call in self._flow.calls)
        for node in ast.walk(self._module):
            text = node.value if isinstance(node, ast.Constant) else None
            if isinstance(text, str) and (has_eval or "~" in text):
                names.update(re.findall(r"\w+", text))
        # A cached function keeps its old results until it is defined anew.
        cached = {x for x in self._bound & self._after.keys() if self._after[x].cls is _CACHED}
        tables = {x.name for x in self._seen.accesses if x.kind == "table"}  # DuckDB scans frames.
        names |= {x for x in self._seen.words if x.lower() in tables}
        return (names & self._seen.words) | self._looked_up(cached)

    def _looked_up(self, names: set[str]) -> set[str]:
        found: set[str] = set()
        while names := names & self._after.keys():
            names = set[str]().union(*(self._after[x].looks_up for x in names)) - found
            found |= names
        return found

    def _has_effect(self, call: Call) -> bool:
        """Whether a call is made for its effect, and not for a result that is used or shown."""
        if call.path.rpartition(".")[2].startswith("execute") and call.is_statement:
            return True
        is_shown = self._seen.shows_result and not any(call in x.calls for x in self._flows[:-1])
        return call.is_statement and not is_shown

    def _may_change(self, call: Call) -> set[str]:
        if call.path in ("exec", "eval"):
            return self._seen.words
        if not (callee := self._after.get(call.root)):  # a built-in function
            return set(call.given) if call.path in ("next", "delattr") else set()
        names = set() if callee.kind == "table" else {call.root}
        module = callee.module or str(vars(type)["__module__"].__get__(callee.cls))
        if is_users_module(module):
            return names | call.given | self._looked_up({call.root})
        is_viewer = module.startswith(dataflow.VIEWERS) or ".save" in call.path
        return names | call.given if call.is_statement and not is_viewer else names

    def _only_query(self) -> set[str]:
        """Return the connections whose work shows in the run's tables, and not in themselves."""
        tables = [x for x in self._seen.accesses if x.kind == "table"]
        found = {x for x, value in self._after.items() if tables and value.kind == "database"}
        is_fetched = any(".fetch" in x.path for x in self._calls)
        is_done = is_fetched or any(x.writes for x in tables)
        for call in self._calls:
            leaves_rows = call.is_statement and ".execute" in call.path and not is_done
            if leaves_rows or call.path.endswith((".register", ".create_function")):
                found.discard(call.root)
        return found - self._flow.changes

    def _is_taken_as_changed(self, name: str) -> bool:
        """Decide for a variable that a call may have changed, though no change was seen."""
        value, was_seen = self._after[name], name in self._seen.before
        if name in self._flow.changes or value.kind == "iterator":
            return True
        calls = [x for x in self._calls if name in self._may_change(x)]
        if value.kind == "database" and any(".fetch" in x.path for x in calls):
            return True
        if value.kind in ("opaque", "database"):
            return any(call.is_statement for call in calls)
        # Of a large value, only the user's own code or a call without a result is suspected.
        is_suspect = any(x.is_statement or x.root != name or value.looks_up for x in calls)
        return is_suspect and not (value.is_whole and was_seen)

    def _is_only_called(self, name: str) -> bool:
        if self._after[name].kind == "database":
            return any(x.root == name and ".execute" in x.path for x in self._calls)
        return self._after[name].kind == "opaque" or name in self._set_modules()

    def _keys(self, in_place: set[str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """Find the variables that are used only by column or key, and the parts that are set."""
        after, before = self._after, self._seen.before

        def is_column(name: str, key: str) -> bool:
            value = after.get(name)
            return bool(value and key in dict(value.parts) and not hasattr(value.cls, key))

        uses, sets = dict[str, list[str]](), dict[str, list[str]]()
        kept = {name: x for name, x in self._functions.items() if name not in self._bound}
        named = key_uses(self._module, is_column, kept)
        for name, use in named.items():
            if name not in after or name not in before or name in self._bound | self._unnamed:
                continue
            then, now = dict(before[name].parts), dict(after[name].parts)
            if len(now) == 1 or then[""] != now[""] or not now.keys() >= {*use.sets, *then}:
                continue
            # As in `book["a"].append(1)`. In a large value, any part that it reads may be changed.
            inner = {x for x in use.reads if then.get(x) != now.get(x)}
            if name in in_place and not (use.sets or after[name].is_whole):
                inner = use.reads & now.keys()
            aliases = [x for x in in_place if after[x].identity == after[name].identity]
            for each in {name, *(x for x in aliases if x not in named)}:
                if use.is_whole or self._seen.failed:
                    keys = [] if self._seen.failed else [x for x in use.sets if x not in use.reads]
                else:
                    keys = [*use.sets, *sorted(inner - set(use.sets))]
                    uses[each] = [_label(key) for key in sorted(use.reads)]
                if keys:
                    sets[each] = [_label(key) for key in keys]
        return uses, sets

    def _sharing(self, names: set[str]) -> set[str]:
        objects = set[int]().union(*(self._after[name].objects for name in names))
        return {name for name, x in self._after.items() if not objects.isdisjoint(x.objects)}

    def _generators(self) -> dict[str, tuple[int, bool]]:
        """Return the state of each global generator that it used, and whether it seeded that."""
        found = dict(self._seen.generators)
        for call in self._calls:
            callee = self._after.get(call.root)
            if callee and callee.module and call.path.rpartition(".")[2] == "seed":
                name = "random.seed" if callee.module == "random" else "np.random.seed"
                if name in self._seen.states:
                    found[name] = self._seen.states[name], True
        return found

    def _set_modules(self) -> set[str]:
        return {x for x in self._flow.changes & self._after.keys() if self._after[x].module}

    def _constants(self) -> set[str]:
        """Return the names that get the same value whatever the run reads."""
        fixed, others = set[str](), set(self._seen.changed)
        for flow in self._flows:
            is_fixed = not (flow.reads or flow.calls)
            (fixed if is_fixed else others).update(flow.writes)
            others |= {x for x in flow.reads & self._after.keys() if self._after[x].kind != "fixed"}
        opened = {x for x in self._bound & self._after.keys() if self._after[x].kind == "database"}
        computed: set[str] = set()  # A connection's address may come from a file.
        for flow in self._flows:
            calls = [x for x in flow.calls if not flow.binds & opened or _READS.search(x.path)]
            computed |= flow.binds if calls or flow.reads & computed else set()
        return (fixed - others) | (opened - computed) | self._flow.imports.keys()

    def _shows_an_input(self, rewritten: set[str]) -> bool:
        """Whether it may show a variable before it changes that, so that a second run differs."""
        flows = self._flows
        last = max((at for at, x in enumerate(flows) if x.reads & rewritten & x.writes), default=-1)
        is_shown = any(call.is_statement for flow in flows[: max(last, 0)] for call in flow.calls)
        return is_shown or (last >= 0 and "print" in flows[last].reads)


@lru_cache(maxsize=512)
def _definition(code: CodeType) -> ast.stmt | None:
    try:
        body = parsed(textwrap.dedent(inspect.getsource(code))).body
    except Exception:  # `exec` made it, or its lines are not what was compiled
        return None
    return body[0] if body and isinstance(body[0], ast.FunctionDef) else None


def _parts(value: Fingerprint) -> dict[str, str]:
    return {_label(key): _salted(part) if value.is_whole else "" for key, part in value.parts}


def _label(key: str) -> str:
    return key and _salted(key)[:8]


def _salted(*values: object) -> str:
    return digest(f"{_SALT} {values}")[:12]
