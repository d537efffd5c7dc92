"""See the state of any object through the pickle protocol, without keeping the pickle."""

import copyreg
import io
import pickle
import warnings
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ctx_kernel.kernel.snapshots.kinds import held_by, kind_of
from ctx_kernel.kernel.snapshots.saved import ATOMS, Saved, SavedAttributes, are_identical, is_cache
from ctx_kernel.kernel.snapshots.tables import SMALL_BYTES
from ctx_kernel.kernel.variables import name_of

Reducer = Callable[[Any], Any]  # gives what `__reduce__` would, or NotImplemented


class surviving:
    """Go on after any error, since no object may fail a step. Polars' panic is no `Exception`."""

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        return kind is not KeyboardInterrupt


class Checksum:
    """A file to pickle into. It keeps the bytes only while they are few."""

    def __init__(self, most_kept: int = 0) -> None:
        self.total, self.length, self._most_kept = 0, 0, most_kept
        self.kept: list[bytes] = []

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.total, self.length = zlib.crc32(view, self.total), self.length + len(view)
        self.kept = [*self.kept, bytes(view)] if self.length <= self._most_kept else []


class _Reducing(pickle.Pickler):
    def __init__(self, file: Checksum, reducer: Reducer) -> None:
        super().__init__(file, protocol=5)
        self._reducer = reducer

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is tuple else self._reducer(value)


def checksum_of(value: Any, reducer: Reducer) -> int:
    file = Checksum()
    _Reducing(file, reducer).dump(value)
    return file.total


def standing_for(*parts: Any) -> tuple[Any, ...]:
    """Have the pickler write these in an object's place. They may lead back to the object."""
    return tuple, (), parts


def is_drawing(value: Any) -> bool:
    """A figure can be pickled, but that is slow and changes it."""
    return "matplotlib.Artist" in map(name_of, type(value).__mro__)


def _releases_when_freed(value: Any) -> bool:
    kind = type(value)
    has_both = hasattr(kind, "__del__") and hasattr(kind, "close")
    return kind is weakref.finalize or (has_both and kind not in (io.StringIO, io.BytesIO))


def data_in(value: Any) -> dict[int, Any]:
    """Return a library's object and the others that it is made of. Raise if one is a handle."""
    found: dict[int, Any] = {}

    def reducer(each: Any) -> Any:
        kind = kind_of(each)
        if not kind.is_library:
            return standing_for(held_by(each, kind) if kind.is_wrapper else ())
        if _releases_when_freed(each) or is_drawing(each):
            raise TypeError("It stands for something outside Python.")
        found[id(each)] = each
        return NotImplemented

    checksum_of(value, reducer)
    return found


class SavedPickle(Saved):
    """The state that only pickling shows, such as a model's weights or a generator's position."""

    def __init__(self, value: Any) -> None:
        file = Checksum(most_kept=SMALL_BYTES)
        self.items = _pickle_alone(value, file)
        self.total, self._pickle = file.total, b"".join(file.kept)
        self.size = len(self._pickle)

    def matches(self, value: Any) -> bool:
        items = _pickle_alone(value, file := Checksum())
        return file.total == self.total and are_identical(items, self.items)

    def put_back(self, value: Any) -> None:
        """Its attributes have been put back before this, and often that is enough."""
        if self.matches(value) or not self._pickle:
            return
        value.__setstate__(_Loading(self._pickle, [value, *self.items]).load()[2])

    def difference(self, value: Any) -> str:
        is_random = any("random" in str(base.__module__) for base in type(value).__mro__)
        return "drawn from" if is_random else "changed in place"


class _Alone(pickle.Pickler):
    """Write a number in place of each object that this one holds, since those are saved too."""

    def __init__(self, value: Any, file: Checksum) -> None:
        super().__init__(file, protocol=5)
        held = [*held_by(value, kind_of(value)), *SavedAttributes.members(value)]
        self._held, self._places = set(map(id, held)), {id(value): 0}
        self.items: list[Any] = []

    def persistent_id(self, each: Any) -> int | None:
        if type(each) in ATOMS:
            return None
        if id(each) not in self._places and (id(each) in self._held or kind_of(each).is_code):
            self.items.append(each)
            self._places[id(each)] = len(self.items)
        return self._places.get(id(each))


class _Loading(pickle.Unpickler):
    def __init__(self, data: bytes, known: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._known = known

    def persistent_load(self, place: int) -> Any:
        return self._known[place]


def _pickle_alone(value: Any, file: Checksum) -> list[Any]:
    """Pickle an object without the others that it holds, and return those."""
    pickler = _Alone(value, file)
    reduce = copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(5))
    if not isinstance(recipe := reduce(value), str):  # A string names a constant of its module.
        state = [_without_caches(each, type(value)) for each in recipe[2:3]]
        pickler.dump([*recipe[:2], *state, *map(_listed, recipe[3:5])])
    return pickler.items


def _without_caches(state: Any, kind: type) -> Any:
    """Leave out of an object's state what merely reading it fills."""
    if type(state) is tuple and dict in map(type, state):
        parts = ((each, _without_caches(each, kind)) for each in state)
        return tuple(x for was, x in parts if x is was or x)  # Cython leaves out an empty dict.
    if type(state) is dict and (caches := {x for x in state if is_cache(kind, str(x))}):
        return {name: x for name, x in state.items() if name not in caches}
    return state


def _listed(items: Iterable[Any] | None) -> list[Any]:
    return list(items or ())


@contextmanager
def quietly() -> Iterator[None]:
    """Keep from the user the warnings that libraries give when we look at their objects."""
    # `catch_warnings` would make Python forget which warnings it has already shown once.
    ignore: Any = ("ignore", None, Warning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, ignore)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(ignore)
