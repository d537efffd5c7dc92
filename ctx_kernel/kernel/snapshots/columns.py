"""Compare the columns of two pandas or Polars tables, and put their difference into words.

A column here is what the library stores: a NumPy array, one of pandas' own, or a Polars series.
"""

import math
import pickle
import sys
import zlib
from collections import Counter
from typing import Any

from ctx_kernel.kernel.snapshots import arrays
from ctx_kernel.kernel.snapshots.saved import are_identical, listed

# Where the arrays of pandas and GeoPandas keep their state. Any other is compared as a pickle.
_PARTS = (
    *("_ndarray", "_data", "_mask", "_pa_array", "_left", "_right"),
    *("_sparse_values", "_sparse_index", "_crs"),
)
_MOST_ALIGNED_VALUES = 2_000_000
_MOST_COUNTED_VALUES = 200_000
_SAMPLED_ROWS = 10_000


def columns_of(table: Any) -> list[Any]:
    is_series = len(table.shape) == 1
    if not hasattr(table, "_mgr"):
        return [table] if is_series else list(table.get_columns())
    if is_series:
        return [table._mgr.blocks[0].values]
    return [table._mgr.iget_values(at) for at in range(table.shape[1])]


def holds_objects(column: Any) -> bool:
    return _is_polars(column) and bool(column.dtype == sys.modules["polars"].Object)


def parts_of(column: Any) -> dict[str, Any]:
    if arrays.is_array(column):
        return {"": column}
    names = _PARTS if hasattr(column, "dtype") else ()
    return {name: getattr(column, name) for name in names if hasattr(column, name)}


def address_of(column: Any) -> object:
    """Say where a pandas column's values are."""
    first = next(iter(parts_of(column).values()), column)
    return first.ctypes.data if arrays.is_array(first) else id(first)


def are_same(then: Any, now: Any) -> bool:
    if then is now:
        return True
    if type(then) is not type(now):
        return False
    if arrays.is_array(then):
        return arrays.are_equal(then, now)
    if _is_polars(then):
        return _are_same_in_polars(then, now)
    if type(then).__name__ == "ChunkedArray":
        return bool(then.equals(now))
    if not (parts := parts_of(then)):
        return pickle.dumps(then) == pickle.dumps(now)
    return _are_same_type(then.dtype, now.dtype) and all(
        are_same(part, getattr(now, name)) for name, part in parts.items()
    )


def checksum(column: Any) -> int:
    if arrays.is_array(column):
        return hash((column.shape, str(column.dtype), arrays.checksum(column)))
    if holds_objects(column):
        return hash((column.name, *map(id, column.to_list())))
    if _is_polars(column) or not (parts := parts_of(column)):
        return zlib.crc32(pickle.dumps(column))
    categories = getattr(column.dtype, "categories", None)
    labels = None if categories is None else (checksum(categories._values), column.dtype.ordered)
    return hash((str(column.dtype), labels, *map(checksum, parts.values())))


def overwrite(column: Any, old: Any) -> None:
    """Write a pandas column's old values into its own memory."""
    for name, part in parts_of(old).items():
        if arrays.is_array(part):
            parts_of(column)[name][...] = part
        else:
            setattr(column, name, part)


def are_same_labels(then: Any, now: Any) -> bool:
    return bool(then.identical(now)) and _are_same_type(then.dtype, now.dtype)


def are_same_table(then: Any, now: Any) -> bool:
    axes = zip(then._mgr.axes, now._mgr.axes, strict=True) if hasattr(then, "_mgr") else ()
    return (
        then.shape == now.shape
        and all(are_same_labels(*pair) for pair in axes)
        and all(map(are_same, columns_of(then), columns_of(now)))
    )


def changed(then: Any, now: Any) -> list[Any]:
    """List the columns that both tables have, and that differ row by row."""
    return [name for name, old, new in _pairs(then, now) if not are_same(old, new)]


def is_shuffled(then: Any, now: Any) -> bool:
    """Say whether a column has only values that it had before, as it would after a sort."""
    return then.dtype == now.dtype and _counts(then) == _counts(now)


def determine(keys: list[Any], values: list[Any], length: int) -> bool:
    """Say whether all rows that are alike in the `keys` are alike in the `values` too."""
    pandas = sys.modules["pandas"]
    groups, counts = sys.modules["numpy"].zeros(length, int), [min(length, 1)]
    for column in keys + values:
        try:
            codes, _ = pandas.factorize(column, use_na_sentinel=False)
        except Exception:  # It holds lists, say.
            codes, _ = pandas.factorize(pandas.Series(_keys(column), dtype=object))
        groups, distinct = pandas.factorize(groups * length + codes)
        counts.append(len(distinct))
        if len(counts) <= len(keys) + 1 and len(distinct) == length:
            return True
    return counts[len(keys)] == counts[-1]


def difference(then: Any, now: Any, known: list[Any] | None = None) -> str:
    """Name the rows and columns that differ. `known` is the result of `changed`."""
    rows = "" if len(then) == len(now) else f"{len(then):,} → {len(now):,} rows"
    is_relabelled = hasattr(then, "_mgr") and not are_same_labels(then.index, now.index)
    if rows or is_relabelled:
        rows, (differing, caveat) = rows or "rows reordered or relabelled", _across_rows(then, now)
    else:
        differing, caveat = changed(then, now) if known is None else known, ""
    if len(then.shape) == 1:
        return "; ".join(filter(None, [rows, "values changed" * bool(differing), caveat]))
    old, new = dict.fromkeys(_names(then)), dict.fromkeys(_names(now))
    kinds = {
        "added": [name for name in new if name not in old],
        "dropped": [name for name in old if name not in new],
        "changed": differing,
    }
    named = [f"{how} column{'s' * (len(x) > 1)} {listed(x)}" for how, x in kinds.items() if x]
    return "; ".join(filter(None, [rows, *named, caveat]))


def _across_rows(then: Any, now: Any) -> tuple[list[Any], str]:
    """List the columns that changed when the rows did too, and say how well that is known."""
    fewer, more = sorted([now, then], key=len)
    size, pairs = math.prod(more.shape), _pairs(then, now)
    if (places := _places(fewer, more, is_sampled := size > _MOST_ALIGNED_VALUES)) is not None:
        old_at, new_at = places if fewer is then else places[::-1]
        names = [x for x, old, new in pairs if not are_same(old.take(old_at), new.take(new_at))]
        return names, "values compared in a sample" * is_sampled
    if size > _MOST_COUNTED_VALUES:
        return [], "values not compared"
    counted = ((name, _counts(old), _counts(new)) for name, old, new in pairs)
    return [name for name, old, new in counted if not (old <= new or new <= old)], ""


def _places(fewer: Any, more: Any, is_sampled: bool) -> tuple[Any, Any] | None:
    """Find the rows of one table in the other, if their labels say which is which."""
    if not (hasattr(fewer, "_mgr") and len(fewer)):
        return None
    numpy = sys.modules["numpy"]
    places = numpy.arange(0, len(fewer), len(fewer) // _SAMPLED_ROWS + 1 if is_sampled else 1)
    labels = fewer.index.take(places)
    is_renumbered = labels.dtype.kind == "i" and numpy.array_equal(labels, places)
    if is_renumbered or not more.index.is_unique or labels.dtype != more.index.dtype:
        return None
    found = more.index.get_indexer(labels)
    return (places, found) if (found >= 0).all() else None


def _names(table: Any) -> list[Any]:
    if len(table.shape) == 1:
        return [""]
    return list(table.column_names if _is_arrow(table) else table.columns)


def _pairs(then: Any, now: Any) -> list[tuple[Any, Any, Any]]:
    old, new = (
        list(zip(_names(x), x.columns if _is_arrow(x) else columns_of(x), strict=True))
        for x in (then, now)
    )
    if list(map(repr, _names(then))) == list(map(repr, _names(now))):
        return [(*pair, column) for pair, (_, column) in zip(old, new, strict=True)]
    by_name = dict(new)
    return [(name, column, by_name[name]) for name, column in old if name in by_name]


def _counts(column: Any) -> Counter[object]:
    return Counter(_keys(column))


def _keys(column: Any) -> list[object]:
    """Stand in for each value with something that can be hashed, and that equals itself."""
    if (arrays.is_array(column) and column.dtype == object) or holds_objects(column):
        return [x if type(x) in (str, int) else (id(x),) for x in column]
    return list(map(repr, column.tolist() if hasattr(column, "tolist") else column))


def _is_polars(column: Any) -> bool:
    return hasattr(type(column), "gather_every")


def _is_arrow(table: Any) -> bool:
    return hasattr(type(table), "column_names") and hasattr(type(table), "num_rows")


def _are_same_type(then: Any, now: Any) -> bool:
    """pandas takes two unordered types for equal even if their categories are in another order."""
    if then is now or then != now:
        return then is now
    return not hasattr(then, "categories") or bool(then.categories.identical(now.categories))


def _are_same_in_polars(then: Any, now: Any) -> bool:
    if (then.name, then.dtype, len(then)) != (now.name, now.dtype, len(now)):
        return False
    if holds_objects(then):
        return are_identical(then.to_list(), now.to_list())
    return bool(then.equals(now))
