"""Save the settings that belong to the whole process, which any step can reach."""

import os
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ctx_kernel.kernel.snapshots.pickled import surviving
from ctx_kernel.kernel.snapshots.saved import ABSENT

Values = dict[str, Any]


@dataclass(frozen=True)
class SettingChange:
    name: str
    old: Values  # only the keys that changed
    new: Values

    def is_as_left(self) -> bool:
        return not _differing(self.new, _read(self.name), list(self.new))

    def put_back(self) -> bool:
        module, _, write = _SETTINGS[self.name]
        for key, value in self.old.items():
            with surviving():
                write(sys.modules[module], key, value)
        return not _differing(self.old, _read(self.name), list(self.old))


def settings() -> dict[str, Values]:
    """A library that has not been imported has none yet."""
    return {name: found for name in _SETTINGS if (found := _read(name))}


def changes_since(before: dict[str, Values]) -> Iterator[SettingChange]:
    for name, old in before.items():
        new = _read(name)
        # A library gains options as its parts are imported, and those cannot be taken away.
        if keys := _differing(old, new, list(old | new if name == _ENVIRONMENT else old)):
            yield SettingChange(
                name, *({x: each.get(x, ABSENT) for x in keys} for each in (old, new))
            )


def _read(name: str) -> Values:
    module, read, _ = _SETTINGS[name]
    with surviving():
        return read(sys.modules[module])
    return {}


def _differing(these: Values, those: Values, keys: list[str]) -> list[str]:
    pairs = ((key, these.get(key, ABSENT), those.get(key, ABSENT)) for key in keys)
    return [key for key, this, that in pairs if this is not that and repr(this) != repr(that)]


def _set_variable(_: Any, key: str, value: Any) -> None:
    if value is ABSENT:
        del os.environ[key]
    else:
        os.environ[key] = value


def _pandas_options(pandas: Any) -> Values:
    """Read them from their tree, since asking for a deprecated one gives a warning."""
    found, waiting = {}, [("", pandas.options.d)]
    for prefix, branch in waiting:
        for key, value in branch.items():
            if type(value) is dict:
                waiting.append((f"{prefix}{key}.", value))
            else:
                found[prefix + key] = value
    return found


def _matplotlib_settings(matplotlib: Any) -> Values:
    """The first figure sets the two that are left out."""
    every = dict.items(matplotlib.rcParams)
    return {key: value for key, value in every if key not in ("backend", "interactive")}


_ENVIRONMENT = "environment variables"
_SETTINGS: dict[str, tuple[str, Callable[[Any], Values], Callable[[Any, str, Any], object]]] = {
    _ENVIRONMENT: ("os", lambda _: dict(os.environ), _set_variable),
    "the working folder": ("os", lambda x: {"": x.getcwd()}, lambda _, __, old: os.chdir(old)),
    "sys.path": (
        "sys",
        lambda _: {"": list(sys.path)},
        lambda _, __, old: sys.path.__setitem__(slice(None), old),
    ),
    "Python's random state": (
        "os",
        lambda _: {"": pickle.dumps(random.getstate())},
        lambda _, __, old: random.setstate(pickle.loads(old)),
    ),
    "NumPy's random state": (
        "numpy.random",
        lambda module: {"": pickle.dumps(module.get_state(legacy=False))},
        lambda module, _, old: module.set_state(pickle.loads(old)),
    ),
    "NumPy's print options": (
        "numpy",
        lambda numpy: dict(numpy.get_printoptions()),
        lambda numpy, key, old: numpy.set_printoptions(**{key: old}),
    ),
    "pandas' options": ("pandas", _pandas_options, lambda x, key, old: x.set_option(key, old)),
    "Matplotlib's settings": (
        "matplotlib",
        _matplotlib_settings,
        lambda matplotlib, key, old: matplotlib.rcParams.update({key: old}),
    ),
}
