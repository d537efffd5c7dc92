"""Save arrays and tables. pandas 3 and Polars copy on write, so saving theirs copies nothing.

These libraries are the user's, so none is imported here until one of its objects has been met.
"""

import math
import sys
from collections.abc import Iterable
from typing import Any

from ctx_kernel.kernel.snapshots.saved import Saved, Unrestorable, Witness, listed

_SAMPLED_VALUES = 100_000


class SavedArray(Saved):
    def __init__(self, value: Any) -> None:
        self._copy, self.size = value.copy(), value.nbytes

    @classmethod
    def cost(cls, value: Any) -> int:
        return int(value.nbytes)

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        return value.flat if value.dtype == object else ()

    @classmethod
    def witness(cls, value: Any) -> Saved:
        return Witness(value, sample_digest)

    def matches(self, value: Any) -> bool:
        masks = (getattr(each, "mask", None) for each in (self._copy, value))
        return _same_array(self._copy, value) and bool(sys.modules["numpy"].array_equal(*masks))

    def put_back(self, value: Any) -> None:
        try:
            if value.shape != self._copy.shape:
                value.resize(self._copy.shape, refcheck=value.size != self._copy.size)
            value[...] = self._copy
        except ValueError as error:
            raise Unrestorable("it was resized or made read-only") from error

    def difference(self, value: Any) -> str:
        then, now = self._copy.shape, value.shape
        return "values changed" if then == now else f"shape {then} → {now}"


class SavedSeries(Saved):
    def __init__(self, value: Any) -> None:
        self._copy, self.size = value.copy(deep=not copies_on_write()), bytes_in(value)

    @classmethod
    def cost(cls, value: Any) -> int:
        return 0 if copies_on_write() else bytes_in(value)

    @classmethod
    def witness(cls, value: Any) -> Saved:
        return Witness(value, sample_digest)

    def matches(self, value: Any) -> bool:
        then = self._copy
        is_alike = then.name == value.name and then.index.identical(value.index)
        return bool(is_alike and _same_column(then, value))

    def put_back(self, value: Any) -> None:
        _become(value, self._copy)
        value.name = self._copy.name

    def difference(self, value: Any) -> str:
        return _rows(self._copy, value) or "values changed"


class SavedFrame(SavedSeries):
    """Trimmed, it holds only the columns that changed, and leaves the others as it finds them."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self._order: Any = None  # of all the columns that it had, once it is trimmed
        self._added: list[Any] = []
        self._changed: list[Any] | None = None

    def matches(self, value: Any) -> bool:
        then = self._copy
        is_alike = then.columns.identical(value.columns) and then.index.identical(value.index)
        return bool(is_alike and not self._changed_columns(value))

    def difference(self, value: Any) -> str:
        then = self._copy
        is_indexed_alike = then.index.identical(value.index)
        changed = self._changed_columns(value) if is_indexed_alike else []
        parts = [_rows(then, value), *_columns(then.columns, value.columns, changed)]
        if not (is_indexed_alike or parts[0]):
            parts[0] = "rows reordered or relabelled"
        return "; ".join(filter(None, parts)) or "columns reordered or relabelled"

    def only_adds(self, value: Any) -> bool:
        then = self._copy
        has_all = then.index.identical(value.index) and then.columns.isin(value.columns).all()
        return bool(has_all and not self._changed_columns(value))

    def trim(self, value: Any) -> None:
        then = self._copy
        if not (then.index.identical(value.index) and _has_plain_labels(then, value)):
            return
        changed = {*self._changed_columns(value), *then.columns.difference(value.columns, False)}
        self._order, self._added = then.columns, list(value.columns.difference(then.columns, False))
        # Copied, since a column is a view that would keep its neighbours alive.
        columns = {name: then[name].copy() for name in then.columns if name in changed}
        self._copy = sys.modules["pandas"].DataFrame(columns, then.index, copy=False)
        self.size = bytes_in(self._copy)

    def put_back(self, value: Any) -> None:
        if self._order is None:
            return _become(value, self._copy)
        old = self._copy
        if len(old.columns) and not old.index.identical(value.index):
            if not (old.index.is_unique and value.index.isin(old.index).all()):
                raise Unrestorable("its rows have changed since")
            old = old.reindex(value.index)
        restored = value.drop(columns=self._added, errors="ignore")
        for name in old.columns:
            restored[name] = old[name]
        order = self._order[self._order.isin(restored.columns)]
        if len(later := restored.columns.difference(order, False)):
            order = order.append(later)
        return _become(value, restored.reindex(columns=order))

    def _changed_columns(self, value: Any) -> list[Any]:
        """Of those that both have. It is worked out once, right after the step."""
        if self._changed is None:
            then = self._copy
            if then.columns.equals(value.columns):
                pairs = list(enumerate(range(len(then.columns))))
            else:
                places = {name: place for place, name in enumerate(value.columns)}
                pairs = [(at, places[x]) for at, x in enumerate(then.columns) if x in places]
            self._changed = [
                then.columns[old]
                for old, new in pairs
                if _buffers(then._mgr.iget_values(old)) != _buffers(value._mgr.iget_values(new))
                and not _same_column(then.iloc[:, old], value.iloc[:, new])
            ]
        return self._changed


class SavedPolars(Saved):
    def __init__(self, value: Any) -> None:
        self._copy, self.size = value.clone(), value.estimated_size()

    @classmethod
    def cost(cls, value: Any) -> int:
        return 0

    @classmethod
    def witness(cls, value: Any) -> Saved:
        return Witness(value, sample_digest)

    def matches(self, value: Any) -> bool:
        return _same_polars(self._copy, value)

    def put_back(self, value: Any) -> None:
        vars(value).update(vars(self._copy.clone()))

    def difference(self, value: Any) -> str:
        then, now = (x.to_frame() if len(x.shape) == 1 else x for x in (self._copy, value))
        shared = [name for name in then.columns if name in now and len(then) == len(now)]
        changed = [name for name in shared if not _same_polars(then[name], now[name])]
        parts = [_rows(then, now), *_columns(then.columns, now.columns, changed)]
        return "; ".join(filter(None, parts)) or "columns reordered"


TABLES: dict[str, type[Saved]] = {
    "numpy.ndarray": SavedArray,
    "pandas.Series": SavedSeries,
    "pandas.DataFrame": SavedFrame,
    "polars.Series": SavedPolars,
    "polars.DataFrame": SavedPolars,
}


def copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return int(pandas.__version__.split(".")[0]) >= 3 or pandas.options.mode.copy_on_write is True


def bytes_in(table: Any) -> int:
    if hasattr(table, "estimated_size"):
        return int(table.estimated_size())
    return int(sum(array.nbytes for array in _arrays_in(table)))


def unshared_bytes(table: Any, other: Any) -> int:
    """Of two pandas objects: what the first holds and the second does not."""
    shared = {id(_owner(array)) for array in _arrays_in(other)}
    return int(sum(x.nbytes for x in _arrays_in(table) if id(_owner(x)) not in shared))


def writable_memory(table: Any) -> set[int]:
    """Two objects that have some of this in common can change each other."""
    if hasattr(table, "estimated_size") or (hasattr(table, "_mgr") and copies_on_write()):
        return set()
    return {id(_owner(array)) for array in _arrays_in(table)}


def is_sampled(table: Any) -> bool:
    return _stride(table) > 1


def sample_digest(table: Any) -> int:
    """Of its shape, its labels, and its values; of evenly spaced rows if it is large."""
    step = _stride(table)
    if hasattr(table, "gather_every"):
        sample = table.gather_every(step)
        frame = sample.to_frame() if len(sample.shape) == 1 else sample
        return hash((table.shape, str(frame.schema), *(frame.hash_rows() if frame.width else ())))
    if not hasattr(table, "_mgr"):
        return hash((table.shape, str(table.dtype), table.flat[::step].tobytes()))
    sample, hashed = table.iloc[::step], sys.modules["pandas"].util.hash_pandas_object
    try:
        values = hashed(sample)
    except TypeError:  # a column of lists
        values = hashed(sample.astype(str))
    labels = tuple(table.columns) if table.ndim == 2 else table.name
    return hash((table.shape, str(labels), str(table.dtypes), values.to_numpy().tobytes()))


def reshaped(then: Any, now: Any) -> str:
    """How one table's rows and columns differ from another's."""
    labels = [getattr(x, "column_names", None) or getattr(x, "columns", []) for x in (then, now)]
    return "; ".join(filter(None, [_rows(then, now), *_columns(labels[0], labels[1], [])]))


def _stride(table: Any) -> int:
    return math.prod(table.shape) // _SAMPLED_VALUES + 1


def _rows(then: Any, now: Any) -> str:
    return "" if len(then) == len(now) else f"{len(then):,} → {len(now):,} rows"


def _columns(then: Iterable[Any], now: Iterable[Any], changed: list[Any]) -> list[str]:
    old, new = dict.fromkeys(then), dict.fromkeys(now)
    added, dropped = [x for x in new if x not in old], [x for x in old if x not in new]
    kinds = {"added": added, "dropped": dropped, "changed": changed}
    return [
        f"{how} column{'s' if len(names) > 1 else ''} {listed(names)}"
        for how, names in kinds.items()
        if names
    ]


def _has_plain_labels(*frames: Any) -> bool:
    return all(
        x.columns.is_unique and x.columns.nlevels == 1 and not x.columns.hasnans for x in frames
    )


def _become(value: Any, other: Any) -> None:
    """As pandas' own `inplace=True` does it."""
    value._update_inplace(other.copy(deep=not copies_on_write()))


def _arrays_in(table: Any) -> list[Any]:
    return [block.values for block in table._mgr.blocks] if hasattr(table, "_mgr") else [table]


def _owner(array: Any) -> Any:
    for name in ("_pa_array", "_ndarray", "_data"):  # where pandas' own arrays keep their values
        array = getattr(array, name, array)
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def _buffers(array: Any) -> list[object]:
    """Where its values are. If that is the same for two arrays, so are the values."""
    if interface := getattr(array, "__array_interface__", None):
        return [interface]
    parts = (
        [vars(array).get(name) for name in ("_data", "_mask")] if hasattr(array, "_mask") else []
    )
    if hasattr(array, "_ndarray"):
        parts = [array._ndarray]
    found = [part.__array_interface__ for part in parts] or [id(getattr(array, "_pa_array", array))]
    return [id(array.dtype), *found]


def _same_array(then: Any, now: Any) -> bool:
    if (then.shape, then.dtype) != (now.shape, now.dtype):
        return False
    if then.dtype.kind in "biufmM" and then.itemsize <= 8:
        bits = f"u{then.itemsize}"  # so that a NaN equals itself
        return bool(sys.modules["numpy"].array_equal(then.view(bits), now.view(bits)))
    return bool(then.tobytes() == now.tobytes())


def _same_column(then: Any, now: Any) -> bool:
    old, new = then._values, now._values
    if type(old) is type(new) is sys.modules["numpy"].ndarray and old.dtype != object:
        return _same_array(old, new)
    return _buffers(old) == _buffers(new) or bool(then.equals(now))


def _same_polars(then: Any, now: Any) -> bool:
    kinds = [x.schema if len(x.shape) == 2 else (x.name, x.dtype) for x in (then, now)]
    return bool(kinds[0] == kinds[1] and then.equals(now))
