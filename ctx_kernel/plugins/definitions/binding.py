"""Keep the definitions in force bound in the notebook's kernel, and let lineage know of each."""

import __future__

import builtins
import linecache
import time

from ctx_kernel.context.definitions import check, source, with_bases
from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined, Traced
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.python import dataflow
from ctx_kernel.session.session import Session

_ABSENT = object()


class Bindings:
    def __init__(self, kernel: LiveKernel) -> None:
        self._kernel, self._namespace = kernel, kernel.namespace
        self._made: list[object] = []  # A rewind may bring any of these back.
        self._bound: dict[str, tuple[str, object]] = {}  # each name's stamp and value
        self._session: Session | None = None
        self.failures: dict[str, str] = {}  # why each of these could not be bound

    def is_taken(self, name: str) -> bool:
        """Whether the name stands for something other than a definition."""
        if name not in self._namespace:
            return name in vars(builtins)
        return not any(self._namespace[name] is each for each in self._made)

    def follow(self, session: Session, wanted: dict[str, Defined]) -> None:
        """Bind these and no others. A variable of the user's is never replaced."""
        is_new_session, self._session = session is not self._session, session
        for name in self._bound.keys() - wanted.keys():
            self._unbind(session, name)
        stamps, failures = dict[str, str](), dict[str, str]()
        for each in with_bases(wanted, wanted):
            bases = [stamps.get(base) for base in each.builds_on]
            if self.is_taken(each.name) or None in bases:
                continue
            # A string holds the text of those that it builds on. A function looks them up.
            inner = bases if each.language == "sql" else []
            stamps[each.name] = stamp = f"{each.version} {digest(str(inner))[:8]}"
            had, value = self._bound.get(each.name, ("", None))
            if (
                is_new_session
                or had != stamp
                or self._namespace.get(each.name, _ABSENT) is not value
            ):
                try:
                    self._bound[each.name] = stamp, self._bind(each)
                except Exception as error:  # A default may name a variable that is yet to be made.
                    kind = "" if isinstance(error, CtxError) else f"{type(error).__name__}: "
                    failures[each.name] = f"{kind}{error}"
                    del stamps[each.name]
                    self._unbind(session, each.name)
                else:
                    self._trace(session, each.name, stamp)
        self.failures = failures

    def _unbind(self, session: Session, name: str) -> None:
        if self._bound.pop(name, None) and not self.is_taken(name):
            self._namespace.pop(name, None)
            self._trace(session, name, "deleted")

    def _bind(self, definition: Defined) -> object:
        check(definition)
        code, file = source(definition), f"<definition {definition.name} {definition.version}>"
        linecache.cache[file] = (len(code), None, f"{code}\n".splitlines(keepends=True), file)
        # After a restart, an annotation such as `pd.DataFrame` comes before its import.
        exec(compile(code, file, "exec", __future__.annotations.compiler_flag), self._namespace)
        dataflow.statements(code, self._kernel.tracer.definitions)
        self._made.append(value := self._namespace[definition.name])
        if callable(value):  # A function of the notebook's is suspected of changing a large table.
            value.__module__ = __name__
        return value

    def _trace(self, session: Session, name: str, stamp: str) -> None:
        trace = Traced("", time.time(), {name: stamp}, sources={name: []}, is_definition=True)
        self._kernel.on_trace(trace)
        session.record_trace(trace)
