"""The functions that read and write files, and which of those files are the user's."""

import _io
import os
import re
import sysconfig
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from ctx_kernel.journal.accesses import Access, Action
from ctx_kernel.kernel.effects.hooks import Hook, HookedCall
from ctx_kernel.kernel.effects.watch import UNSEEN

_URL = re.compile(r"(\w\w+://)(?:[^/]*@)?([^?#]*)")  # without a password or a signed query
_DEVICES = ("/dev/", "/proc/", "/sys/")
_SYSTEM = ("/etc/", "/usr/share/", "/usr/lib/", sysconfig.get_path("stdlib") + os.sep)
_CACHE = re.compile(r"[\\/](__pycache__|\.cache|Caches|joblib_memmapping_\w+)(?:[\\/]|$)")
_INSTALLED = re.compile(r"[\\/](site|dist)-packages[\\/]")
_SETTINGS = re.compile(r"[\\/]\.(?:config[\\/]|local[\\/]share[\\/])?(\w{4,})[\\/]")
_PATH_NAMES = (
    *("file", "path", "source", "where", "dest", "fname", "base_dir", "sink", "target", "pathname"),
    *("input_file", "output_file", "file_name", "filename", "path_or_buffer", "path_or_buf"),
    *("name", "dst", "filename_or_obj"),
)
_temporary: set[str] = set()  # what `tempfile` has made


def accesses(given: object, action: Action, through: set[str]) -> Iterator[Access]:
    """Describe the use of a path, a URL or a list of them. A new file is not "overwritten"."""
    if isinstance(given, list | tuple):
        for each in given:
            yield from accesses(each, action, through)
    elif not isinstance(given, str | os.PathLike):
        # An open file was seen as it was opened. Anything else may name any file.
        is_open = given is None or isinstance(given, int) or hasattr(given, "write")
        yield from [] if action == "read" or (is_open and action != "unknown") else [UNSEEN]
    elif (url := _URL.match(name := os.fsdecode(given))) and url[1] != "file://":
        yield Access("file", url[1] + url[2], action, remote=True)
    else:
        path = os.path.abspath(os.path.expanduser(name.removeprefix("file://")))  # noqa: PTH100, PTH111
        if not _is_a_librarys(path, action, through):
            yield from _local(path, action)


def _local(path: str, action: Action) -> Iterator[Access]:
    if action == "read" or os.path.lexists(path):
        # A data set's writer adds files to its folder.
        is_dataset = action == "overwritten" and Path(path).is_dir()
        yield Access("file", path, "updated" if is_dataset else action)
    elif action not in ("deleted", "moved"):
        yield Access("file", path, "appended" if action == "appended" else "created")


def _is_a_librarys(path: str, action: Action, through: set[str]) -> bool:
    if "tempfile" in through:
        _temporary.update([] if os.path.lexists(path) else [path])
        return True
    if path.startswith(_DEVICES) and not path.startswith("/dev/shm/"):
        return True
    if _temporary and not _temporary.isdisjoint([path, *_above(path.rpartition(os.sep)[0])]):
        return True
    if action == "read" and (path.startswith(_SYSTEM) or _INSTALLED.search(path)):
        return True
    if "joblib" in through and re.search(r"[\\/](joblib[\\/]|\.gitignore$)", path):
        return True  # the cache of a `Memory`, in whichever folder
    cache, settings = _CACHE.search(path), _SETTINGS.search(path)
    if settings and any(x.lower().startswith(settings[1].lower()) for x in through):
        cache = settings  # such as ~/.config/matplotlib, when Matplotlib makes the call
    return bool(cache and not f"{Path.cwd()}{os.sep}".startswith(path[: cache.end()]))


@lru_cache(maxsize=256)
def _above(folder: str) -> list[str]:
    return [folder, *map(str, Path(folder).parents)]


def _path(call: HookedCall, position: int = 0) -> object:
    given = call.given(position, *_PATH_NAMES)
    return os.fsdecode(given) if isinstance(given, bytes) and len(given) < 4096 else given


def _opened(call: HookedCall) -> Iterator[Access]:
    mode = call.given(1, "mode", default="r")
    action: Action = "appended" if "a" in mode else "updated" if "+" in mode else "read"
    return accesses(_path(call), "overwritten" if {"w", "x"} & {*mode} else action, call.through)


def _opened_as_container(position: int, call: HookedCall) -> Iterator[Access]:
    """For HDF5 and NetCDF, "a" means that the file may be changed anywhere."""
    mode = call.given(position + 1, "mode") or "r"
    action: Action = "read" if mode == "r" else "overwritten" if mode[0] in "wx" else "updated"
    return accesses(_path(call, position), action, call.through)


def _opened_by_flags(call: HookedCall) -> Iterator[Access]:
    if (flags := call.given(1, "flags")) & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
        action: Action = "appended" if flags & os.O_APPEND else "updated"
        yield from _changed("overwritten" if flags & os.O_TRUNC else action, 0, call)


def _changed(action: Action, position: int, call: HookedCall) -> Iterator[Access]:
    if call.kwargs.get("dir_fd") is not None:
        return iter([] if "tempfile" in call.through else [UNSEEN])
    return accesses(_path(call, position), action, call.through)


def _moved(call: HookedCall) -> Iterator[Access]:
    yield from accesses(call.given(1, "dst"), "overwritten", call.through)
    yield from accesses(call.given(0, "src"), "moved", call.through)


def _made_folder(call: HookedCall) -> list[Access]:
    """An empty folder is no write, but all that goes into a temporary one is temporary."""
    return list(_changed("created", 0, call)) if "tempfile" in call.through else []


def _matched(prefix: str, call: HookedCall) -> Iterator[Access]:
    return accesses(call.args[0] / f"{prefix}{call.given(1, 'pattern')}", "read", call.through)


def _listed(pattern: str, callers: set[str], call: HookedCall) -> Iterator[Access]:
    """Only the user's code and `callers` count, since a library may want just part of the list."""
    folder = call.given(0, "path", "top") or "."
    if call.through <= callers and isinstance(folder, str | Path):
        yield from accesses(Path(folder, pattern), "read", call.through)


def reading(position: int, call: HookedCall) -> Iterator[Access]:
    return accesses(call.given(position, *_PATH_NAMES), "read", call.through)


def writing(position: int, call: HookedCall, action: Action = "overwritten") -> Iterator[Access]:
    appends = call.kwargs.get("mode") in ("a", "append") or call.kwargs.get("append")
    return _changed("appended" if appends else action, position, call)


def _native(module: str, reads: str, writes: str) -> Iterator[Hook]:
    """Each of these takes a path first, after `self` if it is a method. "+" puts it one later."""
    for find, names in ((reading, reads), (writing, writes)):
        for name in names.split():
            position = ("." in name) + name.endswith("+")
            yield Hook(f"{module}:{name.removesuffix('+')}", partial(find, position))


# IPython's `open` holds the real one, which pickle must find where it has no hook.
_io.open.__module__ = "_io"
_OPEN = "builtins:open io:open IPython.core.interactiveshell:io_open"
_OPEN += " bz2:_builtin_open tarfile:bltn_open"  # These modules keep a copy of their own.
_FORMATS = ("csv", "parquet", "ipc", "ipc_stream", "ndjson", "delta")
HOOKS = [
    *(Hook(place, _opened) for place in _OPEN.split()),
    Hook("os:open", _opened_by_flags),
    Hook("os:mkdir", _made_folder),
    Hook("os:truncate", partial(_changed, "updated", 0)),
    *(
        Hook(x, partial(_changed, "deleted", 0))
        for x in ("os:remove", "os:unlink", "shutil:rmtree")
    ),
    *(Hook(x, _moved) for x in ("os:rename", "os:replace")),
    *_native("os", "", "link+ symlink+"),
    *_native("glob", "iglob", ""),
    Hook("os:listdir", partial(_listed, "*", {"pathlib"})),
    Hook("os:scandir", partial(_listed, "*", set())),
    Hook("os:walk", partial(_listed, "**", set())),
    Hook("pathlib:Path.rglob", partial(_matched, "**/")),
    Hook("pathlib:Path.glob", partial(_matched, "")),
    *_native(
        "pandas",
        "read_parquet read_feather read_orc read_hdf",
        "DataFrame.to_parquet DataFrame.to_feather DataFrame.to_orc DataFrame.to_hdf",
    ),
    *_native("pyarrow", "input_stream memory_map", "output_stream"),
    *_native("numpy", "loadtxt genfromtxt", ""),
    *_native(
        "polars",
        " ".join(f"read_{x} scan_{x}" for x in _FORMATS) + " read_json read_avro read_excel",
        " ".join(f"DataFrame.write_{x} LazyFrame.sink_{x}" for x in _FORMATS)
        + " DataFrame.write_json DataFrame.write_avro",
    ),
    *_native("pyarrow.parquet", "read_table ParquetFile.__init__", "ParquetWriter.__init__"),
    *_native("pyarrow.dataset", "dataset", "write_dataset+"),
    *_native("pyarrow.feather", "read_table read_feather", "write_feather+"),
    *_native("pyarrow.csv", "read_csv open_csv", "write_csv+"),
    *_native("pyarrow.json", "read_json", ""),
    *_native("pyarrow.ipc", "open_file", "new_file"),
    Hook("h5py:File.__init__", partial(_opened_as_container, 1)),
    Hook("tables:File.__init__", partial(_opened_as_container, 1)),
    *_native("xarray", "open_dataset open_dataarray", "Dataset.to_netcdf DataArray.to_netcdf"),
    *_native("geopandas", "read_file", "GeoDataFrame.to_file"),
]
