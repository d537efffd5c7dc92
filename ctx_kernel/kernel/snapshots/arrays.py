"""Save, compare and digest NumPy's arrays, a piece at a time so that no second copy is made."""

import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from ctx_kernel.kernel.snapshots.saved import ATOMS, Saved, SavedAttributes

_PIECE_BYTES = 1 << 19


class SavedHeader(Saved):
    """An array's shape, type and flag. That is all that can change while it is read-only."""

    def __init__(self, value: Any) -> None:
        self._header = header_of(value)

    @classmethod
    def members(cls, value: Any) -> Iterable[Any]:
        if not value.dtype.hasobject:
            return ()
        fields = (x for x in _fields(value) if x.dtype == object)
        return (item for x in fields if not set(map(type, x.flat)) <= ATOMS for item in x.flat)

    def matches(self, value: Any) -> bool:
        return self._header == header_of(value)

    def put_back(self, value: Any) -> None:
        shape, dtype, is_writable, names = self._header
        if dtype.names != names:
            dtype.names = names
        if value.dtype != dtype:
            value.dtype = dtype
        if value.shape != shape:
            value.shape = shape
        _set_writable(value, is_writable)

    def difference(self, value: Any) -> str:
        then, now = self._header[0], value.shape
        return "values changed" if then == now else f"shape {then} → {now}"


class SavedArray(SavedHeader):
    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self._copy, self.size = _plain(value).copy("K"), self.cost(value)

    @classmethod
    def cost(cls, value: Any) -> int:
        return bytes_in(value)

    def matches(self, value: Any) -> bool:
        return super().matches(value) and are_equal(self._copy, value)

    def put_back(self, value: Any) -> None:
        super().put_back(value)
        _set_writable(value, True)
        _plain(value)[...] = self._copy
        _set_writable(value, self._header[2])

    def written_parts(self, value: Any) -> list[Any]:
        return [value]

    def stand_in(self) -> Any:
        """Return the copy, to take the place of an array that was resized or freed."""
        return self._copy


class SavedMask(SavedAttributes):
    """A masked array takes its type's fill value when it is first printed, which is no change."""

    @classmethod
    def of(cls, value: Any) -> dict[str, Any]:
        found = super().of(value)
        usual = sys.modules["numpy.ma"].array([], value.dtype).fill_value
        if (fill := found.get("_fill_value")) is not None and repr(fill[()]) == repr(usual):
            found["_fill_value"] = None
        return found


def is_array(value: Any) -> bool:
    return "numpy" in sys.modules and issubclass(type(value), sys.modules["numpy"].ndarray)


def can_resize(value: Any) -> bool:
    """NumPy refuses to resize such an array if anything else refers to it, even weakly."""
    return is_array(value) and value.flags.owndata


def is_mapped(array: Any) -> bool:
    return type(_owner_of(array)) is getattr(sys.modules.get("mmap"), "mmap", None)


def locks_buffer(value: Any) -> bool:
    """A buffer, such as shared memory, cannot be closed or resized while this exists."""
    return memoryview in (type(value), is_array(value) and type(value.base))


def overlap(one: Any, other: Any) -> bool:
    if not (is_array(one) and is_array(other)):
        return one is other
    try:
        return bool(sys.modules["numpy"].shares_memory(one, other, max_work=1000))
    except RuntimeError:  # It is too hard to tell.
        return True


def _owner_of(array: Any) -> Any:
    while (base := getattr(array, "base", getattr(array, "obj", None))) is not None:
        array = base
    return array


def header_of(array: Any) -> tuple[Any, Any, bool, Any]:
    """The names of a type's fields can be set in place."""
    return array.shape, array.dtype, array.flags.writeable, array.dtype.names


def bytes_in(array: Any) -> int:
    """Strings of any length lie outside the array, so a sample of them is measured."""
    if array.dtype.kind != "T" or not array.size:
        return int(array.nbytes)
    sample = list(map(array.item, range(0, array.size, array.size // 1000 + 1)))
    length = sum(len(str(text).encode(errors="replace")) for text in sample) / len(sample)
    return int(array.nbytes + 1.25 * length * array.size)  # NumPy grows its store by a quarter.


def are_equal(then: Any, now: Any) -> bool:
    """Compare bit for bit, so that a NaN equals itself and an object only itself."""
    if (then.shape, then.dtype) != (now.shape, now.dtype):
        return False
    if then.dtype.kind != "T" and then.__array_interface__ == now.__array_interface__:
        return True
    return all(map(_are_equal_pieces, _pieces(then), _pieces(now)))


def checksum(array: Any) -> int:
    total = 0
    for piece in _pieces(array):
        total = zlib.crc32(_bytes_of(piece), total)
    return total


def _set_writable(array: Any, is_writable: bool) -> None:
    if array.flags.writeable != is_writable:  # A view refuses even that while its base is locked.
        array.flags.writeable = is_writable


def _plain(array: Any) -> Any:
    ndarray = sys.modules["numpy"].ndarray
    return ndarray.view(array, ndarray)


def _fields(array: Any) -> Iterator[Any]:
    if array.dtype.names is None:
        yield _plain(array)
    for name in array.dtype.names or ():  # The padding between fields holds anything.
        yield from _fields(_plain(array)[name])


def _pieces(array: Any) -> Iterator[Any]:
    waiting = list(_fields(array))
    while waiting:
        each = waiting.pop()
        if each.size > (
            256 if each.dtype.kind == "T" else _PIECE_BYTES // (each.itemsize or 1) + 1
        ):
            axis = next(at for at, length in enumerate(each.shape) if length > 1)
            before, half = (slice(None),) * axis, each.shape[axis] // 2
            waiting += [each[*before, half:], each[*before, :half]]
        else:
            yield each


def _are_equal_pieces(then: Any, now: Any) -> bool:
    if then.dtype.kind in "biufmM" and then.itemsize <= 8:
        return bool((then.view(f"u{then.itemsize}") == now.view(f"u{then.itemsize}")).all())
    return bytes(_bytes_of(then)) == bytes(_bytes_of(now))


def _bytes_of(piece: Any) -> Any:
    if piece.dtype.kind == "T":
        return repr(piece.tolist()).encode()
    return (
        piece.data if piece.dtype.kind in "biuf" and piece.flags.c_contiguous else piece.tobytes()
    )
