"""The contents of one object, one level deep. What it holds is saved separately."""

import operator
import pickle
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any


class Unrestorable(Exception):
    """The object has changed too much since it was saved."""


class Saved(ABC):
    """It does not hold the object itself, so that the object can still be freed."""

    size = 0  # bytes that only it keeps alive

    @abstractmethod
    def __init__(self, value: Any) -> None: ...

    @classmethod
    def cost(cls, value: Any) -> int:
        """The bytes that saving it would copy."""
        return sys.getsizeof(value)

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        return ()

    @classmethod
    def witness(cls, value: Any) -> "Saved":
        return Witness(value, lambda each: hash(tuple(map(id, cls.members(each)))))

    @abstractmethod
    def matches(self, value: Any) -> bool: ...

    @abstractmethod
    def put_back(self, value: Any) -> None: ...

    def held(self) -> Iterable[Any]:
        """The members that it had."""
        return ()

    def difference(self, value: Any) -> str:
        return "changed in place"

    def only_adds(self, value: Any) -> bool:
        """Then all that was read from the object still holds."""
        return False

    def trim(self, value: Any) -> None:  # noqa: B027
        """Let go of what the object still has."""


class Witness(Saved):
    """Enough to notice a change, and too little to undo it."""

    def __init__(self, value: Any, digest: Callable[[Any], int]) -> None:
        self._digest_of, self._digest = digest, digest(value)

    def matches(self, value: Any) -> bool:
        return self._digest_of(value) == self._digest

    def put_back(self, value: Any) -> None:
        raise Unrestorable("it was not saved")


class SavedSequence(Saved):
    def __init__(self, value: Any) -> None:
        self._items = self._items_of(value)
        self._length, self.size = len(value), sys.getsizeof(self._items)

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        return cls._items_of(value)

    @staticmethod
    def _items_of(value: Any) -> list[Any]:
        return list(value)

    def matches(self, value: Any) -> bool:
        now = self._items_of(value)
        return len(now) == len(self._items) and all(map(operator.is_, now, self._items))

    def put_back(self, value: Any) -> None:
        value.clear()
        value.extend(self._items)

    def held(self) -> Iterable[Any]:
        return self._items

    def difference(self, value: Any) -> str:
        if len(value) == self._length:
            return "items changed"
        return f"{self._length:,} → {len(value):,} items"


class SavedSet(SavedSequence):
    @classmethod
    def witness(cls, value: Any) -> Saved:
        return Witness(value, lambda each: hash(frozenset(each)))

    def matches(self, value: Any) -> bool:
        return bool(value == set(self._items))

    def put_back(self, value: Any) -> None:
        value.clear()
        value.update(self._items)


class SavedDict(SavedSequence):
    @staticmethod
    def _items_of(value: Any) -> list[Any]:
        return [*value.keys(), *value.values()]

    def put_back(self, value: Any) -> None:
        value.clear()
        # Not `update`, which counts the pairs if this is a Counter.
        for key, item in zip(self._items, self._items[self._length :], strict=False):
            value[key] = item


class SavedAttributes(SavedDict):
    """For the user's own classes and their instances, and for models."""

    def __init__(self, value: Any) -> None:
        super().__init__(_attributes(value))

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        return [*_attributes(value).values(), type(value)]

    def matches(self, value: Any) -> bool:
        return super().matches(_attributes(value))

    def put_back(self, value: Any) -> None:
        # Past any `__setattr__` of its own, which may refuse or do more.
        base: Any = type if isinstance(value, type) else object
        then, now = dict[str, Any](), _attributes(value)
        super().put_back(then)
        for name in now.keys() - then.keys():
            base.__delattr__(value, name)
        for name, item in then.items():
            if name not in now or now[name] is not item:
                base.__setattr__(value, name, item)

    def difference(self, value: Any) -> str:
        then, now = dict[str, Any](), _attributes(value)
        super().put_back(then)
        names = [x for x in then | now if then.get(x, then) is not now.get(x, then)]
        if hasattr(type(value), "fit") and any(name.endswith("_") for name in names):
            return "fitted"
        return f"changed {listed(names)}"


class SavedRandom(Saved):
    """Without it, a draw after a rewind would differ from the one that Run All makes."""

    def __init__(self, value: Any) -> None:
        self._state = self._state_of(value)

    @classmethod
    def witness(cls, value: Any) -> Saved:
        return cls(value)

    @staticmethod
    def _state_of(value: Any) -> Any:
        return getattr(value, "bit_generator", value).__getstate__()

    def matches(self, value: Any) -> bool:
        return pickle.dumps(self._state_of(value)) == pickle.dumps(self._state)

    def put_back(self, value: Any) -> None:
        getattr(value, "bit_generator", value).__setstate__(self._state)

    def difference(self, value: Any) -> str:
        return "drawn from"


CONTAINERS: dict[type, type[Saved]] = {
    list: SavedSequence,
    deque: SavedSequence,
    bytearray: SavedSequence,
    set: SavedSet,
    dict: SavedDict,
}


def listed(names: Iterable[object], most: int = 5) -> str:
    shown = [str(name)[:40] for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _attributes(value: Any) -> dict[str, Any]:
    if isinstance(value, type):
        return {name: x for name, x in vars(value).items() if not name.startswith("__")}
    found = dict(object.__getattribute__(value, "__dict__")) if type(value).__dictoffset__ else {}
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found
