"""See which variables a run binds and changes, by looking only at those that it can reach."""

import random
import re
import sys
import time
from dataclasses import dataclass, field, replace
from traceback import walk_tb
from typing import Any

from ctx_kernel.journal.accesses import Access, Guard
from ctx_kernel.kernel.effects.watch import UNSEEN
from ctx_kernel.kernel.effects.watcher import EffectWatcher
from ctx_kernel.kernel.fingerprints import Fingerprint, fingerprint, is_fixed
from ctx_kernel.kernel.named_files import NamedFiles
from ctx_kernel.kernel.sources import KernelSources, RunVersions, modules_behind
from ctx_kernel.python.dataflow import flow_of

RUNS_TEXT = {"exec", "eval", "globals", "locals"}  # With these, a string can name a variable.
_WORD = re.compile(r"[^\W\d]\w*")
_LONGEST_TEXT = 20_000
_LAZY = ("DuckDBPyRelation", "pyspark.sql")  # These query their tables at each use.


@dataclass(eq=False)
class Observation:
    """What became of the variables in one run."""

    source: str
    failed: bool = False
    shows_result: bool = False  # whether its last expression had a value
    stopped_at: int = 0  # the line at which it failed or was interrupted, if that is known
    existed: set[str] = field(default_factory=set)  # of those that it could reach
    rebound: set[str] = field(default_factory=set)  # It bound or deleted these.
    before: dict[str, Fingerprint] = field(default_factory=dict)  # if they had been looked at
    after: dict[str, Fingerprint] = field(default_factory=dict)
    words: set[str] = field(default_factory=set)  # the variables that its text names
    generators: dict[str, tuple[int, bool]] = field(default_factory=dict)  # those that it used
    states: dict[str, int] = field(default_factory=dict)  # of all the global generators
    also_changed: set[str] = field(default_factory=set)  # as a step's snapshot shows
    versions: RunVersions = field(default_factory=RunVersions)
    accesses: list[Access] = field(default_factory=list)

    @property
    def changed(self) -> set[str]:
        """The variables that were seen to change in place."""
        kept = (self.before.keys() & self.after.keys()) - self.rebound
        changed = {name for name in kept if self.before[name].parts != self.after[name].parts}
        return changed | (self.also_changed & self.after.keys())


class Observer:
    def __init__(self, namespace: dict[str, Any], hidden: dict[str, Any]) -> None:
        """`hidden` holds IPython's own names."""
        self._namespace, self._hidden = namespace, hidden
        self._known: dict[str, Fingerprint] = {}
        self._queried: dict[str, list[Access]] = {}  # the tables that each lazy variable reads
        self._files, self.sources = NamedFiles(namespace), KernelSources()
        self.effects = EffectWatcher(namespace)
        self.begin()

    def begin(self, source: str = "", guard: Guard | None = None) -> None:
        if source:  # first, since it may rebind a name to its hook
            self.effects.begin(source, guard)
        self._identities, self._generators = self._identities_now(), _generators()
        self.sources.begin(self._files.begin(source))

    def end(self, source: str, failed: bool = False, shows_result: bool = False) -> Observation:
        """Say what has happened since `begin`, or since the last call."""
        accesses = self.effects.end()
        then, generators = self._identities, self._generators
        self._identities, self._generators = self._identities_now(), _generators()
        seen, now = Observation(source, failed, shows_result), self._identities
        seen.accesses = accesses
        seen.rebound = {x for x, _ in then.items() ^ now.items() if self._is_variable(x)}
        seen.states = {name: state for name, (state, _) in self._generators.items()}
        seen.generators = dict(self._generators.items() - generators.items())
        seen.words = self._named_in(source)
        waiting = seen.words | seen.rebound
        while waiting:
            self._look(name := waiting.pop(), seen, then)
            if name in seen.after:
                waiting |= (seen.after[name].looks_up & now.keys()) - seen.after.keys()
        # Other names may hold the same objects.
        objects = set[int]().union(*(x.objects for x in seen.before.values()))
        has_changes = bool(seen.changed)
        for name, known in list(self._known.items()) if objects else ():
            if name not in seen.after and not objects.isdisjoint(known.objects):
                if has_changes or known.identity != now.get(name):
                    self._look(name, seen, then)
                else:
                    seen.before[name] = seen.after[name] = known
        seen.existed = (seen.after.keys() | seen.rebound) & then.keys()
        self._add_sources(seen)
        return seen

    def _add_sources(self, seen: Observation) -> None:
        values = [*seen.before.values(), *seen.after.values()]
        used = (x.module or str(vars(type)["__module__"].__get__(x.cls)) for x in values)
        known = {x.name for x in seen.accesses}
        seen.accesses += [x for x in modules_behind(used) if x.name not in known]
        seen.accesses += list(self._files.end(seen.source, seen.accesses))
        self._follow_lazy_variables(seen)
        has_handles = "sql" in seen.source or any(x.kind in ("database", "opaque") for x in values)
        seen.versions = self.sources.end(seen.source, seen.accesses, has_handles)
        self.sources.begin(self._files.begin(""))

    def _follow_lazy_variables(self, seen: Observation) -> None:
        named = self._queried.keys() & seen.before.keys()
        used = (x for x in named if x not in seen.rebound or x in flow_of(seen.source).reads)
        seen.accesses += [replace(x, at=time.time()) for name in used for x in self._queried[name]]
        for name in seen.rebound:
            self._queried.pop(name, None)
            if name in seen.after and _is_lazy(seen.after[name].cls):
                reads = (x for x in seen.accesses if x.kind == "table" and not x.writes)
                self._queried[name] = list(dict.fromkeys(replace(x, at=0) for x in reads))

    def unknown(self, source: str, failed: bool) -> Observation:
        """Stand in for a run that could not be observed: it may have changed all that it names."""
        seen = Observation(source, failed, accesses=[*self.effects.end(), UNSEEN])
        seen.words = self._named_in(source)
        seen.rebound = set(filter(self._is_variable, flow_of(source).binds)) & seen.words
        seen.existed, values = set(seen.words), {x: self._namespace[x] for x in seen.words}
        seen.after = {name: Fingerprint(id(x), type(x)) for name, x in values.items()}
        seen.also_changed = {name for name, x in values.items() if not is_fixed(x)} - seen.rebound
        self._known.clear()
        return seen

    def line_of(self, error: BaseException | None) -> int:
        """Return the line of a run's own code at which an error stopped it, or else 0."""
        frames = walk_tb(None if error is None else error.__traceback__)
        return next((line for frame, line in frames if frame.f_globals is self._namespace), 0)

    def _look(self, name: str, seen: Observation, then: dict[str, int]) -> None:
        old = self._known.pop(name, None)
        if old and old.identity == then.get(name):
            seen.before[name] = old
        if name in self._namespace:
            new = fingerprint(self._namespace[name], self._namespace)
            # Observations wait for the first magic, so equal fingerprints share their memory.
            is_same = old and old.cls is new.cls and old == new
            seen.after[name] = self._known[name] = old if old and is_same else new

    def _named_in(self, source: str) -> set[str]:
        words = set(_WORD.findall(source))
        for value in [self._namespace.get(x) for x in words] if words & RUNS_TEXT else ():
            texts: Any = value if type(value) in (list, tuple) else [value]
            for text in texts[:100]:
                words.update(_WORD.findall(text[:_LONGEST_TEXT]) if type(text) is str else ())
        return set(filter(self._is_variable, words & self._namespace.keys()))

    def _is_variable(self, name: object) -> bool:
        if not (type(name) is str and name.isidentifier()) or name.startswith("__"):
            return False
        return not (name in self._hidden and self._hidden[name] is self._namespace.get(name))

    def _identities_now(self) -> dict[str, int]:
        namespace = self._namespace.copy()  # The user's threads may be adding names.
        return dict(zip(namespace, map(id, namespace.values()), strict=True))


def _is_lazy(cls: type) -> bool:
    return any(x in type.__repr__(cls) for x in _LAZY)


def _generators() -> dict[str, tuple[int, bool]]:
    """Hash the state of each global random generator, and say whether it has just been seeded.

    Both are Mersenne Twisters. Seeding leaves a pattern in the first words, until the first draw.
    """
    words = random.getstate()[1]
    found = {"random.seed": (hash(words), words[0] == 2**31)}
    if get_state := getattr(sys.modules.get("numpy.random"), "get_state", None):
        state = get_state(legacy=False)["state"]
        first, second = state["key"][:2].tolist() if "pos" in state else (0, 0)
        if first != 2**31:  # which is how an import leaves it
            is_seeded = second == (1812433253 * (first ^ first >> 30) + 1) % 2**32
            whole = (state["key"].tobytes(), state["pos"]) if "pos" in state else repr(state)
            found["np.random.seed"] = hash(whole), is_seeded
    return found
