"""Save one side of an object, such as its items or its attributes, one level deep."""

import operator
import sys
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from ctx_kernel.kernel.variables import name_of

ABSENT: Any = object()
ATOMS = {str, int, float, bool, complex, bytes, type(None)}
_FUNCTION_FIELDS = ("__code__", "__defaults__", "__kwdefaults__")
# Printing, predicting or plotting sets these attributes of a library's objects.
_CACHES = {
    "matplotlib": ("_isinit",),
    "statsmodels": (
        *("_summary_cache", "_summary_statistics_cache", "diagn", "_nobs_int", "het_scale"),
        *("predict_start", "predict_end", "predict_dates"),
    ),
}


class Saved(ABC):
    """It does not hold the object itself, so that the object can still be freed."""

    size = 0  # the bytes that it has copied
    items: list[Any] = []  # noqa: RUF012 The objects that it refers to. It is replaced, not edited.

    @abstractmethod
    def __init__(self, value: Any) -> None: ...

    @classmethod
    def cost(cls, value: Any) -> int:
        """The bytes that saving it would copy."""
        return 0

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        """The objects in it, which are saved separately."""
        return ()

    @abstractmethod
    def matches(self, value: Any) -> bool: ...

    @abstractmethod
    def put_back(self, value: Any) -> None: ...

    def is_back(self, value: Any) -> bool:
        """Check the result of `put_back`, once all the other objects have been put back too."""
        return self.matches(value)

    def difference(self, value: Any) -> str:
        return "changed in place"

    def written_parts(self, value: Any) -> list[Any]:
        """The arrays and indexes that were written into, which other variables may share."""
        return []

    def trim(self, value: Any) -> None:  # noqa: B027
        """Let go of what the object still has."""

    def bytes_apart_from(self, value: Any, counted: set[object]) -> int:
        """The bytes that only this keeps alive, given the object and the columns in `counted`."""
        return self.size


class SavedList(Saved):
    """It calls the methods of the built-in type, since those of a subclass may do more."""

    def __init__(self, value: Any) -> None:
        self.items = self.members(value)
        self.size = sys.getsizeof(self.items)

    @classmethod
    def cost(cls, value: Any) -> int:
        return 8 * int(_base_of(value).__len__(value))

    @classmethod
    def members(cls, value: Any) -> list[Any]:
        return list(_base_of(value).__iter__(value))

    def matches(self, value: Any) -> bool:
        return are_identical(self.items, self.members(value))

    def put_back(self, value: Any) -> None:
        _base_of(value).clear(value)
        _base_of(value).extend(value, self.items)

    def difference(self, value: Any) -> str:
        then, now = self._length(), _base_of(value).__len__(value)
        return "items changed" if then == now else f"{then:,} → {now:,} items"

    def _length(self) -> int:
        return len(self.items)


class SavedSet(SavedList):
    def matches(self, value: Any) -> bool:
        return set(map(id, self.items)) == set(map(id, self.members(value)))

    def put_back(self, value: Any) -> None:
        set.clear(value)
        set.update(value, self.items)


class SavedDict(SavedList):
    @classmethod
    def cost(cls, value: Any) -> int:
        return 16 * dict.__len__(value)

    @classmethod
    def members(cls, value: Any) -> list[Any]:
        return list(chain.from_iterable(_base_of(value).items(value)))

    def put_back(self, value: Any) -> None:
        base = _base_of(value)
        base.clear(value)
        for key, item in _paired(self.items).items():
            base.__setitem__(value, key, item)

    def _length(self) -> int:
        return len(self.items) // 2


class SavedBytes(Saved):
    def __init__(self, value: Any) -> None:
        self._copy, self.size = value[:], self.cost(value)

    @classmethod
    def cost(cls, value: Any) -> int:
        return sys.getsizeof(value)

    def matches(self, value: Any) -> bool:
        return memoryview(value).cast("B") == memoryview(self._copy).cast("B")

    def put_back(self, value: Any) -> None:
        value[:] = self._copy


class SavedCell(Saved):
    """A variable that a closure holds."""

    def __init__(self, value: Any) -> None:
        self.items = self.members(value)

    @classmethod
    def members(cls, value: Any) -> list[Any]:
        try:
            return [value.cell_contents]
        except ValueError:  # It has no value yet.
            return []

    def matches(self, value: Any) -> bool:
        return are_identical(self.items, self.members(value))

    def put_back(self, value: Any) -> None:
        if self.items:
            value.cell_contents = self.items[0]
        else:
            del value.cell_contents


class SavedAttributes(Saved):
    def __init__(self, value: Any) -> None:
        self.items = list(chain.from_iterable(self.of(value).items()))
        self.size = sys.getsizeof(self.items)

    @classmethod
    def of(cls, value: Any) -> dict[str, Any]:
        kind: Any = type(value)
        if issubclass(kind, type | ModuleType):  # Python adds special names to these by itself.
            every = dict(vars(value)).items()
            return {x: item for x, item in every if x[:2] != "__" or type(item) is FunctionType}
        found = dict(_dict_of(value))
        for name, slot in _slots_of(kind).items():
            with suppress(AttributeError):
                found[name] = slot.__get__(value)
        return found | {"__class__": kind}

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        return cls.of(value).values()

    def matches(self, value: Any) -> bool:
        return not self._changed(value)

    def put_back(self, value: Any) -> None:
        """Go past any `__setattr__` of its own, which may refuse or do more."""
        kind: Any = type(value)
        base: Any = type if issubclass(kind, type) else object
        then, slots = _paired(self.items), _slots_of(kind)
        for name in self._changed(value):
            if base is object and name != "__class__" and name not in slots:
                _dict_of(value)[name] = then.get(name)
                if name not in then:
                    del _dict_of(value)[name]
            elif name in then:
                base.__setattr__(value, name, then[name])
            else:
                base.__delattr__(value, name)

    def difference(self, value: Any) -> str:
        names = self._changed(value)
        if hasattr(type(value), "fit") and any(name.endswith("_") for name in names):
            return "fitted"
        return f"changed {listed(name.strip('_') for name in names)}"

    def only_filled_caches(self, value: Any, is_pickled_alike: bool, said: set[str]) -> bool:
        """Say whether it changed as a library's object does when it is merely read."""
        then, kind = _paired(self.items), type(value)
        # The results of statsmodels keep what they work out under public names too.
        is_lazy = name_of(kind).startswith("statsmodels.")
        return all(
            is_cache(kind, name)
            or (name[0] == "_" and is_pickled_alike)
            or ((name[0] == "_" or is_lazy) and name not in then and name not in said)
            for name in self._changed(value)
        )

    def _changed(self, value: Any) -> list[str]:
        then, now = _paired(self.items), self.of(value)
        return [x for x in then | now if then.get(x, ABSENT) is not now.get(x, ABSENT)]


def are_identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def is_cache(kind: type, name: str) -> bool:
    is_known = name == "_cache" or name in _CACHES.get(name_of(kind).partition(".")[0], ())
    return is_known or isinstance(getattr(kind, name, None), cached_property)


def listed(names: Iterable[object], most: int = 5) -> str:
    shown = [str(name)[:40] for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _base_of(value: Any) -> Any:
    if (kind := type(value)) is dict or kind is list:
        return kind
    return next(x for x in (OrderedDict, dict, list, set, deque) if issubclass(kind, x))


def _paired(items: list[Any]) -> dict[Any, Any]:
    return dict(zip(items[::2], items[1::2], strict=True))


def _dict_of(value: Any) -> dict[str, Any]:
    try:
        found: dict[str, Any] = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found


@lru_cache(maxsize=1000)
def _slots_of(kind: Any) -> dict[str, Any]:
    if kind is FunctionType:
        return {name: vars(kind)[name] for name in _FUNCTION_FIELDS}
    return {
        name: slot
        for base in reversed(kind.__mro__)  # A subclass may declare the same slot again.
        if "__slots__" in vars(base)
        for name, slot in vars(base).items()
        if isinstance(slot, MemberDescriptorType)
    }
