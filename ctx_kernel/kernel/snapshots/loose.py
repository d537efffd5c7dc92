"""Refer to an object without keeping it alive, and without getting in the way of `resize`."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ctx_kernel.kernel.snapshots import arrays
from ctx_kernel.kernel.snapshots.saved import ABSENT

Search = Callable[[int, list[str]], Any]  # finds an object by its id, within these variables


class Loose:
    """A weak reference where that will do. Otherwise the object is looked for by its id."""

    def __init__(self, value: Any, names: list[str]) -> None:
        self.key, self.names, self._mark = id(value), names, _mark_of(value)
        self.weak: weakref.ref[Any] | None = None
        if not arrays.can_resize(value):
            with suppress(TypeError):
                self.weak = weakref.ref(value)

    def find(self, search: Search) -> Any:
        found = self.weak() if self.weak else search(self.key, self.names)
        return found if _mark_of(found) == self._mark else ABSENT


def resolved(value: Any, search: Search) -> Any:
    return value.find(search) if type(value) is Loose else value


def watching_for_death(value: Any, owner: Any, key: int) -> weakref.ref[Any]:
    """Return a weak reference that calls `owner.forget(key)` when the value is freed."""
    forget = weakref.WeakMethod(owner.forget)  # A strong one would make a cycle.
    return weakref.ref(value, lambda _: (method := forget()) and method(key))


def _mark_of(value: Any) -> object:
    """Help to tell an object from another that has its address now."""
    return id(type(value)), value.nbytes if arrays.can_resize(value) else 0
