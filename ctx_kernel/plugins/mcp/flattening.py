"""Make one object of a schema whose top is a combination of several, which the API refuses.

The result has every parameter of every branch. It accepts a little more than the original, and
the tool's server checks the rest.
"""

from copy import deepcopy
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.workspace.tools.schemas import COMBINATORS, referent, subschemas

_NOT_AT_THE_TOP = (*COMBINATORS, "$ref")
_DOCUMENT_KEYWORDS = ("$defs", "definitions", "$id", "$schema")
_INHERITED = ("additionalProperties", "patternProperties")
_ORIGINAL = "original_input"


def flattened(schema: Block) -> Block:
    if not any(keyword in schema for keyword in _NOT_AT_THE_TOP):
        return schema | {"type": "object"}
    root = _with_stable_references(schema)
    rest = {key: value for key, value in root.items() if key not in _NOT_AT_THE_TOP}
    merged = {key: value for key, value in _merged(root, root, ()).items() if value != ""}
    return rest | merged | {"type": "object"}


def _with_stable_references(schema: Block) -> Block:
    """Redirect each pointer such as `#/anyOf/0/properties/id` to a copy that is not flattened."""
    root = deepcopy(schema)
    pointing = [
        each
        for each in subschemas(root)
        if (steps := each.get("$ref", "").split("/"))[0] == "#"
        and not any(step in _DOCUMENT_KEYWORDS for step in steps[1:2])
    ]
    for each in pointing:
        each["$ref"] = f"#/$defs/{_ORIGINAL}{each['$ref'][1:]}"
    if pointing:
        original = {key: value for key, value in root.items() if key not in _DOCUMENT_KEYWORDS}
        root["$defs"] = root.get("$defs", {}) | {_ORIGINAL: original}
    return root


def _merged(root: Block, schema: Any, outer: tuple[int, ...]) -> Block:
    if not isinstance(schema, dict) or id(schema) in outer:
        return {"properties": {}, "required": [], "description": ""}

    def merge(inner: Any) -> Block:
        return _merged(root, inner, (*outer, id(schema)))

    parts = [schema, *map(merge, schema.get("allOf", []))]
    if "$ref" in schema:
        if (target := referent(root, schema["$ref"])) is None:
            raise CtxError(f"its schema refers to {schema['$ref']}, which is not part of it")
        parts.append(merge(target))
    choices = [schema[keyword] for keyword in ("anyOf", "oneOf") if keyword in schema]
    if "if" in schema:
        choices.append([schema.get("then"), schema.get("else")])
    for branches in choices:
        parts.append(_either(list(map(merge, branches)), _properties(parts, "allOf")))
    descriptions = (part["description"] for part in parts if part.get("description"))
    return {key: part[key] for part in reversed(parts) for key in _INHERITED if key in part} | {
        "properties": _properties(parts, "allOf"),
        "required": list(dict.fromkeys(key for part in parts for key in part.get("required", []))),
        "description": " ".join(dict.fromkeys(descriptions)),
    }


def _either(branches: list[Block], shared: Block) -> Block:
    # What only some branches ask of a shared parameter must not bind the others.
    properties = {
        key: schema
        for key, schema in _properties(branches, "anyOf").items()
        if key not in shared or all(key in branch["properties"] for branch in branches)
    }
    described = [*shared, *(key for key in properties if key not in shared)]
    required = [key for key in described if all(key in each["required"] for each in branches)]
    forms = list(dict.fromkeys(map(_form, branches)))
    description = f"Takes one of these: {'; '.join(forms)}." if len(forms) > 1 else ""
    return {"properties": properties, "required": required, "description": description}


def _form(branch: Block) -> str:
    """Say in words which parameters go together, since the flattened schema no longer does."""
    words = []
    for key in dict.fromkeys([*branch["properties"], *branch["required"]]):
        about = branch["properties"].get(key)
        word = f"{key}={about['const']}" if isinstance(about, dict) and "const" in about else key
        words.append(word if key in branch["required"] else f"optional {word}")
    return f"({', '.join(words)}) {branch['description']}".strip()


def _properties(parts: list[Block], combinator: str) -> Block:
    versions: dict[str, list[Any]] = {}
    for part in parts:
        for key, schema in part.get("properties", {}).items():
            if schema not in versions.setdefault(key, []):
                versions[key].append(schema)
    return {
        key: each[0] if len(each) == 1 else {combinator: each} for key, each in versions.items()
    }
