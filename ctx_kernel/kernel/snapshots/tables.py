"""Save tables. pandas 3 and Polars copy on write, so saving a large one copies nothing.

These libraries are the user's, so none is imported here until one of its objects has been met.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from ctx_kernel.kernel.snapshots import arrays, columns
from ctx_kernel.kernel.snapshots.columns import columns_of
from ctx_kernel.kernel.snapshots.saved import Saved, SavedAttributes

SMALL_BYTES = 8 << 20  # Copying or digesting this much takes a few milliseconds.
_PANDAS_OWN = ("_mgr", "_flags", "_item_cache", "_is_copy", "_cacher")


class SavedTableAttributes(SavedAttributes):
    """Such as `attrs`, a series' name, or which column is the geometry."""

    @classmethod
    def of(cls, value: Any) -> dict[str, Any]:
        # pandas 2 keeps an accessor, such as `.str`, under the name that the class has for it.
        return {
            name: item
            for name, item in super().of(value).items()
            if name not in _PANDAS_OWN and (name[0] == "_" or name not in dir(type(value)))
        }


class SavedPandas(Saved):
    """A frame or a series that shares its columns with the original, until either is written."""

    def __init__(self, value: Any) -> None:
        self._shared = self._old = _shallow_copy(value)
        self._allows_duplicates = value.flags.allows_duplicate_labels
        # Tables can have the very same index, whose names can be set in place.
        self._axes = [(axis, _settings_of(axis)) for axis in value._mgr.axes]
        self._renamed: list[tuple[Any, dict[str, Any]]] = []
        self._changed: list[Any] | None = None  # as `matches` last found, if the rows had stayed
        self._is_large = bytes_in(value) > SMALL_BYTES
        self.overwritten: list[int] = []  # the places of columns whose own memory was written
        self._merging: _Merging | None = None
        self._was_merged = False

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        blocks = (block.values for block in value._mgr.blocks)
        return (item for x in blocks if arrays.is_array(x) for item in arrays.SavedArray.members(x))

    def matches(self, value: Any) -> bool:
        is_flagged_alike = self._allows_duplicates == value.flags.allows_duplicate_labels
        is_named_alike = all(_settings_of(axis) == was for axis, was in self._axes)
        has_same_rows = columns.are_same_labels(self._old.index, value.index)
        self._changed = columns.changed(self._old, value) if has_same_rows else None
        pairs = zip(self._old._mgr.axes, value._mgr.axes, strict=True)
        is_labelled_alike = all(columns.are_same_labels(*pair) for pair in pairs)
        return is_flagged_alike and is_named_alike and is_labelled_alike and not self._changed

    def difference(self, value: Any) -> str:
        return (
            columns.difference(self._old, value, self._changed) or "columns reordered or relabelled"
        )

    def written_parts(self, value: Any) -> list[Any]:
        shared = columns_of(self._shared)
        parts = (x for at in self.overwritten for x in columns.parts_of(shared[at]).values())
        return [*filter(arrays.is_array, parts), *(axis for axis, _ in self._renamed)]

    def trim(self, value: Any) -> None:
        self._renamed = [(axis, was) for axis, was in self._axes if _settings_of(axis) != was]
        pairs = enumerate(zip(columns_of(self._old), columns_of(self._shared), strict=True))
        self.overwritten = [at for at, pair in pairs if not columns.are_same(*pair)]
        if copies_on_write() and not self.overwritten:
            self._old = self._shared
        self.size = 0 if self._old is self._shared else bytes_in(self._old)
        self.size += 0 if self._is_large else unshared_bytes(self._shared, value, set())
        if self._changed is not None and value.ndim == 2 and _has_plain_labels(self._old, value):
            self._merging = _Merging(self._old, value, self._changed, self._is_large)

    def bytes_apart_from(self, value: Any, counted: set[object]) -> int:
        held = [self._shared, self._merging and self._merging.new] if self._is_large else []
        return self.size + sum(unshared_bytes(x, value, counted) for x in held if x is not None)

    def put_back(self, value: Any) -> None:
        merged = self._merging.undone_in(value) if self._merging else None
        old, shared = columns_of(self._old), columns_of(self._shared)
        for at in self.overwritten:  # Views and other tables share that memory.
            columns.overwrite(shared[at], old[at])
        for axis, was in self._renamed:
            for name, setting in was.items():
                setattr(axis, name, setting)
        if merged is not None:
            restored = merged
        elif columns.are_same_table(self._old, self._shared):
            restored = _shallow_copy(self._shared)
        else:
            restored = _deep_copy(self._old)
        for at, (axis, _) in enumerate(self._axes):
            if columns.are_same_labels(axis, restored._mgr.axes[at]):
                restored._mgr.axes[at] = axis
        value._update_inplace(restored)  # as pandas' own `inplace=True` does it
        value.flags.allows_duplicate_labels = self._allows_duplicates
        self._was_merged = merged is not None

    def is_back(self, value: Any) -> bool:
        is_named_alike = all(_settings_of(axis) == was for axis, was in self._renamed)
        return self._was_merged or (is_named_alike and columns.are_same_table(self._old, value))


class CopiedPandas(SavedPandas):
    """For tables that can be written in place: in pandas 2, or through `.array`."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self._old, self.size = _deep_copy(value), self.cost(value)

    @classmethod
    def cost(cls, value: Any) -> int:
        return bytes_in(value)


class _Merging:
    """Undo a step's changes to some columns, and keep what the user has done to the others."""

    def __init__(self, old: Any, new: Any, changed: list[Any], is_large: bool) -> None:
        self._old = old
        self._added = [name for name in new.columns if name not in old.columns]
        self._undone = changed + [name for name in old.columns if name not in new.columns]
        self._written = changed + self._added
        # Summing a large column takes time, so that waits for a rewind if sharing is safe.
        self.new = _shallow_copy(new) if is_large and copies_on_write() else None
        self._sums = self._summed(new) if self.new is None else {}

    def _summed(self, table: Any) -> dict[Any, int]:
        has = _by_name(table)
        return {name: columns.checksum(has[name]) for name in self._written if name in has}

    def undone_in(self, value: Any) -> Any:
        """Return nothing if the user did nothing, or if rows could get each other's values."""
        old, now = self._old, _shallow_copy(value)
        if not _has_plain_labels(now):
            return None
        has_same_rows = columns.are_same_labels(old.index, now.index)
        if not has_same_rows:
            if not (old.index.is_unique and now.index.isin(old.index).all()):
                return None
            old = old.reindex(now.index)
        was, has = _by_name(old), _by_name(now)
        others = [name for name in was if name not in self._undone]
        kept = [x for x in others if x in has and columns.are_same(was[x], has[x])]
        if any(columns.is_shuffled(was[x], has[x]) for x in others if x in has and x not in kept):
            return None
        if has_same_rows:
            left = self._sums if self.new is None else self._summed(self.new)
            kept += [name for name, total in self._summed(now).items() if total == left[name]]
            if len(kept) == len(has) == len(others) + len(self._written):
                return None
        # The rows are known by the columns that nobody has touched since. Rows that are alike in
        # those may have been swapped, so they must also have been alike in what is put back.
        keys = [has[name] for name in kept]
        if not columns.determine(keys, [was[name] for name in self._undone], len(now)):
            return None
        restored = now.drop(columns=self._added, errors="ignore")
        for name in self._undone:
            restored[name] = old[name].copy()
        order = old.columns[old.columns.isin(restored.columns)]
        if len(later := restored.columns.difference(order, sort=False)):
            order = order.append(later)
        return restored.reindex(columns=order)


class SavedPolars(Saved):
    def __init__(self, value: Any) -> None:
        self._old = value.clone()

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        return (item for x in columns_of(value) if columns.holds_objects(x) for item in x.to_list())

    def matches(self, value: Any) -> bool:
        return columns.are_same_table(self._old, value)

    def put_back(self, value: Any) -> None:
        vars(value).update(vars(self._old.clone()))

    def difference(self, value: Any) -> str:
        return columns.difference(self._old, value) or "columns reordered or relabelled"

    def trim(self, value: Any) -> None:
        self.size = bytes_in(self._old)


def copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return int(pandas.__version__.split(".")[0]) >= 3 or pandas.options.mode.copy_on_write is True


def bytes_in(table: Any) -> int:
    if arrays.is_array(table):
        return arrays.bytes_in(table)
    if hasattr(table, "_mgr"):
        return int(sum(block.values.nbytes for block in table._mgr.blocks))
    sizes = (
        8 * len(x) if columns.holds_objects(x) else x.estimated_size() for x in columns_of(table)
    )
    return int(sum(sizes))


def unshared_bytes(table: Any, other: Any, counted: set[object]) -> int:
    """Measure the columns of a pandas table that are not in `other`, and add them to `counted`."""
    shared = set(map(columns.address_of, columns_of(other))) if _is_pandas(other) else set()
    sizes = {columns.address_of(column): column.nbytes for column in columns_of(table)}
    counted |= (fresh := sizes.keys() - shared - counted)
    return int(sum(sizes[address] for address in fresh))


def has_open_values(table: Any) -> bool:
    """pandas makes `.values` read-only for NumPy's types, and not for its own."""
    own = (x.values for x in table._mgr.blocks if not arrays.is_array(x.values))
    return any(arrays.is_array(part) for x in own for part in columns.parts_of(x).values())


def _is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and issubclass(type(value), pandas.DataFrame | pandas.Series))


def axes_of(value: Any) -> list[Any]:
    return list(value._mgr.axes) if _is_pandas(value) else []


def arrays_in(value: Any) -> list[Any]:
    if not _is_pandas(value):
        return [value] if arrays.is_array(value) else []
    parts = (x for block in value._mgr.blocks for x in columns.parts_of(block.values).values())
    return list(filter(arrays.is_array, parts))


def _settings_of(axis: Any) -> dict[str, Any]:
    has_frequency = type(axis).__name__ in ("DatetimeIndex", "TimedeltaIndex")
    return {"names": list(axis.names)} | ({"freq": axis.freq} if has_frequency else {})


def _by_name(frame: Any) -> dict[Any, Any]:
    return dict(zip(frame.columns, columns_of(frame), strict=True))


def _has_plain_labels(*frames: Any) -> bool:
    return all(
        x.columns.is_unique and x.columns.nlevels == 1 and not x.columns.hasnans for x in frames
    )


def _shallow_copy(table: Any) -> Any:
    return _copy(table, lambda manager: manager.copy(deep=False))


def _deep_copy(table: Any) -> Any:
    """pandas' own deep copy also joins the blocks, for which it copies them a second time."""
    return _copy(table, lambda manager: manager.apply("copy", deep=True))


def _copy(table: Any, copy_of: Callable[[Any], Any]) -> Any:
    """Copy it as a plain frame or series, so that no code of a subclass runs."""
    manager, pandas = copy_of(table._mgr), sys.modules["pandas"]
    manager.axes = [axis.view() for axis in table._mgr.axes]  # Their names can be set in place.
    copy = (pandas.DataFrame if table.ndim == 2 else pandas.Series)._from_mgr(manager, manager.axes)
    if table.ndim == 1:
        copy._name = None
    return copy
