"""Find the way around a JSON Schema that someone else wrote."""

from collections.abc import Iterator
from typing import Any

import referencing
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from ctx_kernel.journal.records import Block

COMBINATORS = ("allOf", "anyOf", "oneOf")


def subschemas(schema: Any) -> Iterator[Block]:
    """Yield a schema and every schema inside it, but not data such as a default value."""
    if isinstance(schema, dict):
        yield schema
        for inner in [*DRAFT202012.subresources_of(schema), *_legacy_dependents(schema)]:
            yield from subschemas(inner)


def referent(root: Block, reference: str) -> Any:
    """Return what a `$ref` names, or None if that is not in `root`. Nothing is downloaded."""
    resolver = referencing.Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root))
    try:
        return resolver.lookup(reference).contents
    except (Unresolvable, TypeError, ValueError):  # A bad pointer raises the last two.
        return None


def applying(root: Block, schemas: list[Any]) -> list[Block]:
    """Return these schemas and all that they apply to the same value, in any branch."""
    found: dict[int, Block] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        waiting += [branch for keyword in COMBINATORS for branch in schema.get(keyword, [])]
        waiting += [schema.get(keyword) for keyword in ("if", "then", "else")]
        waiting += [*schema.get("dependentSchemas", {}).values(), *_legacy_dependents(schema)]
        if "$ref" in schema:
            waiting.append(referent(root, schema["$ref"]))
    return list(found.values())


def _legacy_dependents(schema: Block) -> list[Any]:
    return list(schema.get("dependencies", {}).values())
