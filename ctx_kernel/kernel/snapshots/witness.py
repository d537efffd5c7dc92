"""Remember just enough of a value to notice any change in it, at any depth."""

import weakref
from typing import Any

from ctx_kernel.kernel.snapshots import arrays, columns, tables
from ctx_kernel.kernel.snapshots.kinds import Kind, held_by, is_the_users, kind_of
from ctx_kernel.kernel.snapshots.loose import watching_for_death
from ctx_kernel.kernel.snapshots.pickled import (
    SavedPickle,
    checksum_of,
    is_drawing,
    standing_for,
    surviving,
)
from ctx_kernel.kernel.snapshots.saved import Saved, is_cache


class Witness:
    """It keeps nothing of the value alive, and it cannot undo a change."""

    def __init__(self, value: Any, shares_tables: bool = False) -> None:
        """`shares_tables` keeps a shallow copy of each large table, which is faster than a sum."""
        self._shares_tables = shares_tables
        self._tables: dict[int, tuple[weakref.ref[Any], Saved]] = {}
        self._total = self._checksum(value, is_first=True)

    @property
    def is_known(self) -> bool:
        return self._total is not None

    @property
    def has_tables(self) -> bool:
        return bool(self._tables)

    @property
    def is_left_behind(self) -> bool:
        """Say whether a table has moved on, so that our copy of it now costs memory."""
        return any(
            copy.bytes_apart_from(table(), set()) for table, copy in list(self._tables.values())
        )

    def matches(self, value: Any) -> bool:
        return self.is_known and self._checksum(value, is_first=False) == self._total

    def forget(self, key: int) -> None:
        self._tables.pop(key, None)

    def _checksum(self, value: Any, is_first: bool) -> int | None:
        with surviving():
            return checksum_of(value, lambda each: standing_for(*self._state(each, is_first)))
        return None

    def _state(self, value: Any, is_first: bool) -> list[Any]:
        kind = kind_of(value)
        if kind.is_value:  # The hash tells it from a new value at the address of a freed one.
            with surviving():
                return [id(value), hash(value)]
            return [id(value)]
        if kind.is_code and not is_the_users(value):
            return [id(value)]
        attributes = kind.attributes.of(value) if kind.attributes else {}
        attributes["__class__"] = id(type(value))
        if kind.is_table:
            return [self._table(value, kind, is_first), attributes, held_by(value, kind)]
        if not kind.is_library:
            contents = list(kind.contents.members(value)) if kind.contents else []
            return [id(value), attributes, contents, _buffer(value), held_by(value, kind)]
        with surviving():
            if is_drawing(value):
                return [id(value)]
            if kind.pickles_itself:
                alone = SavedPickle(value)
                return [alone.total, alone.items]
            contents = list(kind.contents.members(value)) if kind.contents else []
            return [{x: y for x, y in attributes.items() if not is_cache(type(value), x)}, contents]
        return [id(value)]  # a handle

    def _table(self, value: Any, kind: Kind, is_first: bool) -> object:
        is_large = tables.bytes_in(value) > tables.SMALL_BYTES
        if arrays.is_array(value):
            is_fixed = self._shares_tables and (
                not value.flags.writeable or arrays.is_mapped(value)
            )
            total = 0 if is_large and is_fixed else arrays.checksum(value)
            return repr(arrays.header_of(value)), total
        is_pandas, key, held = kind.contents is tables.SavedPandas, id(value), self._tables
        if self._shares_tables and is_large and (not is_pandas or tables.copies_on_write()):
            if is_first and kind.contents:
                held[key] = watching_for_death(value, self, key), kind.contents(value)
            return key in held and (is_first or held[key][1].matches(value))
        labels = list(map(_labels, value._mgr.axes)) if is_pandas else []
        return [labels, *map(columns.checksum, columns.columns_of(value))]


def _labels(axis: Any) -> object:
    if type(axis).__name__ == "RangeIndex":
        return repr(axis)
    levels = (
        [*axis.codes, *(x._values for x in axis.levels)] if axis.nlevels > 1 else [axis._values]
    )
    return repr(axis.names), *map(columns.checksum, levels)


def _buffer(value: Any) -> bytes:
    try:
        return bytes(memoryview(value))
    except TypeError:
        return b""
