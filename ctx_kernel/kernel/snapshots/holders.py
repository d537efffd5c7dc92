"""Find the variables that lead to an object, including those that a step never mentioned."""

from collections.abc import Iterable
from typing import Any

from ctx_kernel.kernel.snapshots import arrays, reach, tables
from ctx_kernel.kernel.snapshots.graph import Graph
from ctx_kernel.kernel.snapshots.reach import Namespace

# A variable that the step never mentioned only gains a mention from this, so the search is brief.
_MOST_SEARCHED = 2000


def holders_of(
    keys: Iterable[int], written: dict[int, list[Any]], graph: Graph, variables: Namespace
) -> dict[int, list[str]]:
    """Map objects to their names. `written` has the parts of theirs that were written into."""
    names = {key: list[str]() for key in keys}
    for name in variables | graph.roots:
        is_walked = written or name not in graph.roots
        inside = (
            reach.some_objects_in(variables.get(name), most=_MOST_SEARCHED) if is_walked else {}
        )
        inside |= {id(axis): axis for axis in tables.axes_of(variables.get(name))}
        held = graph.held_by(graph.roots[name]) if name in graph.roots else set(inside)
        if written:
            views = [x for each in inside.values() for x in _shareable_in(each)]
            held |= {
                key
                for key, memory in written.items()
                if key not in held and any(arrays.overlap(x, y) for x in memory for y in views)
            }
        for key in held & names.keys():
            names[key].append(name)
    # What only a handle or a library's function leads to is put down to all that was mentioned.
    return {key: found or list(graph.roots) for key, found in names.items()}


def _shareable_in(value: Any) -> list[Any]:
    is_index = hasattr(type(value), "get_indexer")
    return [value] if is_index else tables.arrays_in(value) + tables.axes_of(value)
