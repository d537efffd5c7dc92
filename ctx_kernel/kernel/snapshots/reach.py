"""List what a value holds, quickly and without running any code of its own."""

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType
from typing import Any

from ctx_kernel.kernel.snapshots import tables, words
from ctx_kernel.kernel.snapshots.kinds import (
    CONTAINERS,
    held_by,
    is_namespace,
    kind_of,
)
from ctx_kernel.kernel.snapshots.saved import ABSENT, ATOMS
from ctx_kernel.kernel.variables import name_of

Namespace = dict[str, Any]

MOST_OBJECTS = 100_000  # behind one name; it takes about a second to save that many
_DEEPEST_IN_LIBRARIES = 4  # A widget or a figure leads on to most of the process.


class Search:
    """Find an object by its id within some variables, or within values that they once had."""

    def __init__(self, namespace: Namespace, earlier: Iterable[tuple[str, Any]] = ()) -> None:
        self._values = {name: [value] for name, value in namespace.items()}
        for name, value in earlier:
            self._values.setdefault(name, []).append(value)
        self._inside: dict[str, dict[int, Any]] = {}
        self.known: dict[int, Any] = {}

    def __call__(self, key: int, names: list[str]) -> Any:
        for name in names:
            if name not in self._inside:
                values = self._values.get(name) or [sys.modules.get(name)]
                self._inside[name] = some_objects_in(values)
            if key in self._inside[name]:
                return self._inside[name][key]
        return self.known.get(key, ABSENT)


def is_table(value: Any) -> bool:
    return kind_of(value).is_table


def changeable_by(code: str, namespace: Namespace) -> set[int]:
    """The ids of the objects that it may have changed in place."""
    reached: dict[int, Any] = {}
    for name in namespace.keys() & words.in_source(code).names:
        reached |= some_objects_in(namespace[name], namespace)
    # Unrelated values share what cannot change, such as `()` and `pd.NA`.
    kinds = {key: kind_of(x) for key, x in reached.items() if name_of(type(x)) != "pandas.NAType"}
    return {key for key, x in kinds.items() if not (x.is_code or x.is_value or x.is_wrapper)}


def some_objects_in(
    value: Any, namespace: Namespace | None = None, most: int = 0
) -> dict[int, Any]:
    """Find it and what it holds, nearest first. With a `namespace`, follow the user's functions.

    With `most`, look at no more than that many members on each level, and stop at that many.
    """
    found, level, beyond = dict[int, Any](), [value], list[Any]()
    limit = most or MOST_OBJECTS
    for _ in range(_DEEPEST_IN_LIBRARIES + 1):
        while level and len(found) <= limit:
            unseen = (x for x in level if type(x) not in ATOMS and id(x) not in found)
            fresh = [found.setdefault(id(x), x) for x in islice(unseen, limit + 1)]
            # One call for all of Python's own containers is many times faster than one for each.
            plain = [x for x in fresh if type(x) in CONTAINERS and not is_namespace(x)]
            plain = [_first(x, most) for x in plain] if most else plain
            level = gc.get_referents(*plain)[: most or None] if len(found) <= limit else []
            for each in (x for x in fresh if type(x) not in CONTAINERS):
                with suppress(Exception):  # a half-built object
                    kind = kind_of(each)
                    (beyond if kind.is_library else level).extend(held_by(each, kind))
                if namespace and type(each) is FunctionType and each.__module__ == "__main__":
                    level += map(namespace.get, words.in_code(each.__code__).names)
        level, beyond = beyond, []
    return found


def _first(container: Any, most: int) -> Any:
    members = container.values() if type(container) is dict else container
    return container if len(container) <= most else list(islice(members, most))


def bytes_behind(values: Iterable[Any]) -> int:
    """An estimate, from a sample of the members of each long container."""
    seen, size, waiting = set[int](), 0.0, list(_sampled(list(values), 1.0))
    while waiting and len(seen) < MOST_OBJECTS:
        each, weight = waiting.pop()
        if id(each) in seen or (kind := kind_of(each)).is_code:
            continue
        seen.add(id(each))
        with suppress(Exception):
            if kind.is_table:
                size += weight * tables.bytes_in(each)
            elif name_of(type(each)).startswith("pyarrow."):
                size += weight * each.nbytes
            else:
                size += weight * (
                    type(each).__basicsize__ if kind.is_library else sys.getsizeof(each)
                )
                members = [x for saver in kind.savers for x in saver.members(each)]
                waiting += _sampled(members or held_by(each, kind), weight)
    return int(size)


def _sampled(members: list[Any], weight: float) -> Iterator[tuple[Any, float]]:
    sample = members[:: len(members) // 100 * 2 + 1]  # An odd stride meets both keys and values.
    return ((each, weight * len(members) / len(sample)) for each in sample)
