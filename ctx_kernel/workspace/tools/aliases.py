"""Aliases for the property keys that the API refuses, such as `größe`, `$filter` or `ids[]`.

One such key fails the whole request. So the model is given an alias, and its call is translated.
"""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from typing import Any
from urllib.parse import unquote

from ctx_kernel.journal.records import Block
from ctx_kernel.workspace.tools.schemas import applying, subschemas

_ALLOWED = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_KEYED_BY_PROPERTY = ("properties", "dependentSchemas", "dependentRequired", "dependencies")


def unaccented(name: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))


class Aliases:
    def __init__(self, schema: Block) -> None:
        self._real_schema = schema
        self._aliases = _chosen({key for each in subschemas(schema) for key in _declared(each)})
        self._real_keys = {alias: key for key, alias in self._aliases.items()}
        self.schema = self._aliased_schema() if self._aliases else schema

    def real(self, given: Any) -> Any:
        """Translate an input's aliases to the real keys that the tool takes."""
        return self._renamed(given, [self._real_schema], to_alias=False)

    def aliased(self, given: Any) -> Any:
        """Translate an input's real keys, which a recording or a model may use, to aliases."""
        return self._renamed(given, [self._real_schema], to_alias=True)

    def _renamed(self, value: Any, schemas: list[Any], to_alias: bool) -> Any:
        """Rename only the keys that the schema declares: a free-form object's keys are data."""
        if not self._aliases or not isinstance(value, dict | list):
            return value
        schemas = applying(self._real_schema, schemas)
        if isinstance(value, list):
            return [
                self._renamed(item, [_of_item(each, at) for each in schemas], to_alias)
                for at, item in enumerate(value)
            ]
        declared = {key for each in schemas for key in _declared(each)}
        renamed = {}
        for given, item in value.items():
            key = real if (real := self._real_keys.get(given)) in declared else given
            inner = [_of_property(each, key) for each in schemas]
            name = self._alias(key) if to_alias and key in declared else key
            renamed[name] = self._renamed(item, inner, to_alias)
        return renamed

    def _alias(self, key: str) -> str:
        return self._aliases.get(key, key)

    def _aliased_schema(self) -> Block:
        # Copying through JSON splits a part that is used twice, so that each is changed once.
        schema: Block = json.loads(json.dumps(self._real_schema))
        for real, each in list(zip(subschemas(self._real_schema), subschemas(schema), strict=True)):
            for keyword in each.keys() & {"const", "default"}:
                each[keyword] = self._renamed(each[keyword], [real], to_alias=True)
            for keyword in each.keys() & {"enum", "examples"}:
                each[keyword] = [self._renamed(x, [real], to_alias=True) for x in each[keyword]]
            self._rename_keys(each)
        return schema

    def _rename_keys(self, schema: Block) -> None:
        for key, about in schema.get("properties", {}).items():
            if key in self._aliases:
                schema.pop("propertyNames", None)  # This rule is about the real keys.
                if isinstance(about, dict):
                    said = about.get("description", "")
                    about["description"] = f"Stands for `{key}`. {said}".strip()
        for keyword in schema.keys() & _KEYED_BY_PROPERTY:
            schema[keyword] = {
                self._alias(key): list(map(self._alias, value)) if type(value) is list else value
                for key, value in schema[keyword].items()
            }
        if "required" in schema:
            schema["required"] = list(map(self._alias, schema["required"]))
        if "$ref" in schema:
            schema["$ref"] = re.sub(r"(?<=/properties/)[^/]*", self._pointer_step, schema["$ref"])

    def _pointer_step(self, step: re.Match[str]) -> str:
        return self._aliases.get(unquote(step[0]).replace("~1", "/").replace("~0", "~"), step[0])


def _chosen(keys: set[str]) -> dict[str, str]:
    """Choose aliases. A clash gets a digest, as a number could shift under a recorded call."""
    stems = {key: key if _ALLOWED.fullmatch(key) else _stem(key) for key in keys}
    uses = Counter(stems.values())
    return {
        key: stem if stem and uses[stem] == 1 else f"{stem[:55] or 'key'}_{_digest(key)}"
        for key, stem in stems.items()
        if not _ALLOWED.fullmatch(key)
    }


def _stem(key: str) -> str:
    return "_".join(re.findall(r"[a-zA-Z0-9_.-]+", unaccented(key).replace("ß", "ss")))[:64]


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]


def _declared(schema: Block) -> list[str]:
    return [*schema.get("properties", {}), *schema.get("required", [])]


def _of_item(schema: Block, position: int) -> Any:
    first = schema.get("prefixItems", [])
    return first[position] if position < len(first) else schema.get("items")


def _of_property(schema: Block, key: str) -> Any:
    if key in schema.get("properties", {}):
        return schema["properties"][key]
    patterns = schema.get("patternProperties", {})
    matching = [about for pattern, about in patterns.items() if re.search(pattern, key)]
    return {"allOf": matching} if matching else schema.get("additionalProperties")
