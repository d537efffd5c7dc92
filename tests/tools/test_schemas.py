"""Schemas that the API would refuse as they are."""

import re
from copy import deepcopy

import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.plugins.mcp.flattening import flattened
from ctx_kernel.workspace.tools.registry import Registry, Tool

INT, STR = {"type": "integer"}, {"type": "string"}


def having(properties, *required, **more):
    return {"type": "object", "properties": properties, "required": list(required), **more}


def tool_of(schema):
    before = deepcopy(schema)
    tool = Tool("t", "", print, {}, foreign_schema=flattened(schema))
    assert tool.schema["type"] == "object" and schema == before
    assert not tool.schema.keys() & {"oneOf", "anyOf", "allOf", "$ref"}
    return tool


def accepts(tool, given):
    try:
        return bool(Registry([tool]).checked("t", given))
    except CtxError:
        return False


def test_every_key_gets_an_alias_of_its_own_whatever_the_order():
    keys = ["größe", "grosse", "城市", "日期", "", "a b", "a/b", "a\n", "x" * 65, "x" * 66, "ok"]
    tool = tool_of(having(dict.fromkeys(keys, INT), *keys))
    aliases = list(tool.schema["properties"])
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", alias) for alias in aliases)
    assert tool.schema["required"] == aliases and {"grosse", "ok"} < set(aliases)
    assert "城市" in tool.schema["properties"][aliases[2]]["description"]
    given = {alias: at for at, alias in enumerate(aliases)}
    assert accepts(tool, given)
    assert tool.aliases.real(given) == {key: at for at, key in enumerate(keys)}
    reordered = tool_of(having(dict.fromkeys(keys[::-1], INT)))
    assert list(reordered.schema["properties"]) == aliases[::-1]


def test_nested_keys_are_translated_and_data_is_not():
    node = having({"a b": INT, "next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}})
    ref = {"$ref": "#/$defs/node"}
    properties = {
        "rows[]": {"items": ref, "default": [{"a b": 0}]},
        "again": {"$ref": "#/properties/rows%5B%5D"},
        "by": {"additionalProperties": ref},
        "pair": {"prefixItems": [{}, ref]},
    }
    tool = tool_of(having(properties, **{"$defs": {"node": node}}))

    def written(rows, key):
        return {
            rows: [{key: 1, "next": {key: 2}}],
            "again": [{key: 3}],
            "by": {"a_b": {key: 4}},
            "pair": [{"a_b": 5}, {key: 6}],
        }

    assert tool.schema["properties"]["rows"]["default"] == [{"a_b": 0}]
    assert accepts(tool, written("rows", "a_b")) and not accepts(tool, {"again": [{"a_b": "x"}]})
    assert tool.aliases.real(written("rows", "a_b")) == written("rows[]", "a b")


def test_a_recording_with_the_real_keys_still_runs():
    tool = Tool("t", "", print, {"größe": INT})
    assert accepts(tool, {"größe": 1}) and not accepts(tool, {"größe": "x"})
    assert tool.aliases.real({"größe": 1}) == {"größe": 1}


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
def test_the_parameters_of_every_alternative_are_offered(keyword):
    by_id = having({"by": {"const": "id"}, "id": INT}, "by", "id", additionalProperties=False)
    by_name = having({"by": {"const": "name"}, "name": STR, "limit": {"maximum": 5}}, "by")
    schema = having({"limit": INT}, **{keyword: [by_id, {"$ref": "#/$defs/n"}]})
    tool = tool_of(schema | {"$defs": {"n": by_name}})
    assert set(tool.schema["properties"]) == {"limit", "by", "id", "name"}
    assert tool.schema["required"] == ["by"] and "(by=id, id)" in tool.schema["description"]
    assert accepts(tool, {"by": "id", "id": 1, "limit": 9})
    assert accepts(tool, {"by": "name", "name": "a"}) and not accepts(tool, {"by": "age"})


def test_all_parts_apply_through_references_and_conditions():
    conditional = {"if": having({"a": {"const": 1}}), "then": having({"c": STR}, "c")}
    parts = [having({"a": INT}, "a"), having({"a": {"minimum": 0}, "b": STR}, "b"), conditional]
    whole = {"allOf": [*parts, {"$ref": "#/definitions/in"}, True]}
    tool = tool_of({"$ref": "#/definitions/in", "definitions": {"in": whole}})
    assert list(tool.schema["properties"]) == ["a", "b", "c"]
    assert tool.schema["required"] == ["a", "b"]
    assert accepts(tool, {"a": 0, "b": ""}) and not accepts(tool, {"a": -1, "b": ""})


def test_a_pointer_into_an_alternative_still_leads_there():
    second = having({"b": {"$ref": "#/anyOf/0/properties/$a"}})
    tool = tool_of({"anyOf": [having({"$a": INT}), second]})
    assert accepts(tool, {"b": 1}) and not accepts(tool, {"b": "x"})


def test_a_reference_to_nothing_is_named():
    with pytest.raises(CtxError, match="refers to #/definitions/gone"):
        flattened({"$ref": "#/definitions/gone"})
