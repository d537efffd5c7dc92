"""Describe a value completely, through each library's public interface.

This shares no code with the product, and no method either: it neither pickles nor reads buffers.
"""

import array
import collections
import enum
import functools
import io
import operator
import random
import sqlite3
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
import xarray as xr
from sklearn.base import BaseEstimator
from sklearn.tree._tree import Tree


def described(value, above=()):
    if id(value) in above:
        return "a cycle"
    inner = functools.partial(described, above=(*above, id(value)))
    parts = _parts(value)
    return repr(value) if parts is None else (type(value).__name__, [inner(x) for x in parts])


def _parts(value):
    match value:
        case pd.DataFrame():
            columns = [value.iloc[:, at] for at in range(value.shape[1])]
            geometry = getattr(value, "active_geometry_name", None)
            flag = value.flags.allows_duplicate_labels
            return [value.index, value.columns, value.attrs, flag, geometry, *columns]
        case pd.Series():
            crs = str(getattr(value.array, "crs", None))
            return [value.name, value.index, value.attrs, _dtype(value), crs, list(value.array)]
        case pd.Index():
            return [
                list(value.names),
                str(getattr(value, "freq", None)),
                _dtype(value),
                list(value),
            ]
        case pd.Categorical():
            return [_dtype(value), list(value)]
        case pl.DataFrame():
            return value.get_columns()
        case pl.Series():
            return [value.name, str(value.dtype), value.to_list()]
        case pa.Table():
            return [str(value.schema), value.to_pydict()]
        case np.ma.MaskedArray():
            return [value.data, np.ma.getmaskarray(value)]
        case np.ndarray():
            return [value.shape, str(value.dtype), value.flags.writeable, value.tolist()]
        case xr.Dataset():
            return [value.attrs, dict(value.variables)]
        case xr.DataArray():
            return [value.name, value.variable, {x: y.variable for x, y in value.coords.items()}]
        case xr.Variable():
            return [value.dims, value.attrs, value.values.tolist()]
        case scipy.sparse.sparray():
            return [value.nnz, value.toarray()]
        case Tree():
            return [value.threshold.tolist(), value.value.tolist()]
        case np.random.Generator():
            return [value.bit_generator.state]
        case random.Random():
            return [hash(value.getstate()[1])]
        case sqlite3.Connection():
            return list(value.iterdump())
        case io.StringIO():
            return [value.getvalue(), value.tell()]
        case types.GeneratorType():
            return [value.gi_frame and dict(value.gi_frame.f_locals, **{".0": None})]
        case collections.abc.Iterator():
            return [operator.length_hint(value)]
        case functools.partial():
            return [value.args, value.keywords]
        case types.FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__name__, value.__defaults__, vars(value), cells]
        case types.ModuleType() | type():
            is_ours = getattr(value, "__module__", value.__name__) in ("__main__", "own_helpers")
            return [_public(value) if is_ours else value.__name__]
        case dict():
            return [*value.keys(), *value.values()]
        case set() | frozenset():
            return sorted(map(repr, value))
        case list() | tuple() | collections.deque() | bytearray() | array.array():
            return list(value)
        case enum.Enum():
            return None
    is_own = type(value).__module__ in ("__main__", "own_helpers")
    if is_own or isinstance(value, BaseEstimator | types.SimpleNamespace):
        slots = [getattr(value, name, "unset") for name in getattr(value, "__slots__", ())]
        return [sorted(getattr(value, "__dict__", {}).items(), key=operator.itemgetter(0)), slots]
    return None


def _public(owner):
    return sorted((name, x) for name, x in vars(owner).items() if not name.startswith("_"))


def _dtype(value):
    dtype = value.dtype
    is_categorical = isinstance(dtype, pd.CategoricalDtype)
    return [list(dtype.categories), dtype.ordered] if is_categorical else str(dtype)
