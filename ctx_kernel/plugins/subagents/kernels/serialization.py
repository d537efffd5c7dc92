"""Values as bytes, to move between kernels. This file also runs inside a sub-agent's kernel.

Loading a pickle runs code, so what comes from another machine is never one: it is JSON, with
arrays in NumPy's format and tables in Parquet.
"""

import base64
import datetime
import decimal
import io
import json
from collections.abc import Callable
from importlib import import_module
from typing import Any

_PROTOCOL = 4  # a server's Python may be too old for a later one


def pickled(value: Any, check: Callable[[Any], None] | None = None) -> bytes:
    """`check` is called with every object that is pickled, and may raise to refuse it."""
    cloudpickle: Any = import_module("cloudpickle")  # it can pickle a notebook's functions

    class Checking(cloudpickle.Pickler):  # type: ignore[misc]
        persistent_id = staticmethod(check or id)

    file = io.BytesIO()
    (Checking if check else cloudpickle.Pickler)(file, _PROTOCOL).dump(value)
    return file.getvalue()


def as_data(value: Any) -> bytes:
    return json.dumps(_encoded(value)).encode()


def from_data(payload: bytes) -> Any:
    return _decoded(json.loads(payload))


def _encoded(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    for base in type(value).__mro__:
        kind = f"{base.__module__.partition('.')[0]}.{base.__name__}"
        if kind in _KINDS:
            return [kind, _KINDS[kind][0](value)]
    raise TypeError(
        f"a {type(value).__name__} is not plain data, an array or a table, and only those come "
        "back from a server"
    )


def _decoded(value: Any) -> Any:
    return _KINDS[value[0]][1](value[1]) if isinstance(value, list) else value


def _written(write: Callable[[io.BytesIO], object]) -> str:
    write(file := io.BytesIO())
    return base64.b64encode(file.getvalue()).decode()


def _file(text: str) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(text))


def _save_array(array: Any) -> str:
    return _written(lambda file: import_module("numpy").save(file, array, allow_pickle=False))


def _load_array(text: str) -> Any:
    return import_module("numpy").load(_file(text), allow_pickle=False)


def _load_table(text: str) -> Any:
    return import_module("pandas").read_parquet(_file(text))


Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]


def _collection(kind: type) -> Codec:
    return lambda items: list(map(_encoded, items)), lambda items: kind(map(_decoded, items))


_KINDS: dict[str, Codec] = {
    "builtins.list": _collection(list),
    "builtins.tuple": _collection(tuple),
    "builtins.set": _collection(set),
    "builtins.dict": (lambda d: list(map(_encoded, d.items())), lambda p: dict(map(_decoded, p))),
    "builtins.bytes": (lambda data: base64.b64encode(data).decode(), base64.b64decode),
    "datetime.date": (datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime.datetime": (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "decimal.Decimal": (str, decimal.Decimal),
    "numpy.ndarray": (_save_array, _load_array),
    "numpy.generic": (_save_array, lambda text: _load_array(text)[()]),
    "pandas.DataFrame": (lambda table: _written(table.to_parquet), _load_table),
    "pandas.Series": (
        lambda series: [_written(series.to_frame("values").to_parquet), _encoded(series.name)],
        lambda parts: _load_table(parts[0])["values"].rename(_decoded(parts[1])),
    ),
    "polars.DataFrame": (
        lambda table: _written(table.write_parquet),
        lambda text: import_module("polars").read_parquet(_file(text)),
    ),
}
