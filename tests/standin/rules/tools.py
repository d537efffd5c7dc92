"""Rules about tools, their calls and their results."""

import re
from itertools import pairwise, takewhile

from ..prompt import inside
from ..script import Violation


def call_ids_are_unique(prompt):
    seen = set()
    for path, block in prompt.of_type("tool_use"):
        if block["id"] in seen:
            raise Violation(f"{path}: `tool_use` ids must be unique")
        seen.add(block["id"])


def results_answer_the_previous_message(prompt):
    for m, (before, message) in enumerate(pairwise([None, *prompt.messages])):
        open_calls = _call_ids(before) if before else []
        for b, block in enumerate(message["content"]):
            if block["type"] != "tool_result":
                continue
            if block["tool_use_id"] not in open_calls:
                raise Violation(
                    f"messages.{m}.content.{b}: unexpected `tool_use_id` found in `tool_result` "
                    f"blocks: {block['tool_use_id']}. Each `tool_result` block must have a "
                    "corresponding `tool_use` block in the previous message."
                )
            open_calls.remove(block["tool_use_id"])


def calls_are_answered_ahead_of_any_text(prompt):
    for m, (message, after) in enumerate(pairwise([*prompt.messages, None])):
        reply = after["content"] if after and after["role"] == "user" else []
        leading = takewhile(lambda block: block["type"] == "tool_result", reply)
        answered = {block["tool_use_id"] for block in leading}
        if unanswered := [call for call in _call_ids(message) if call not in answered]:
            raise Violation(
                f"messages.{m}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(unanswered)}. Each `tool_use` block must have a "
                "corresponding `tool_result` block in the next message."
            )


def error_results_hold_only_text(prompt):
    for path, block in prompt.of_type("tool_result"):
        if "status" in block and "is_error" in block:
            raise Violation(f"{path}.tool_result: `status` and `is_error` cannot both be set")
        if not block.get("is_error"):
            continue
        if not inside(block):
            raise Violation(f"{path}.tool_result: content cannot be empty if `is_error` is true")
        if any(inner["type"] != "text" for inner in inside(block)):
            raise Violation(
                f"{path}.tool_result: all content must be type `text` if `is_error` is true"
            )


def tool_names_are_unique(prompt):
    if len({tool["name"] for tool in prompt.tools}) < len(prompt.tools):
        raise Violation("tools: Tool names must be unique.")


def property_keys_are_plain(prompt):
    pattern = "^[a-zA-Z0-9_.-]{1,64}$"
    for t, tool in enumerate(prompt.tools):
        if not all(re.fullmatch(pattern, key) for key in _property_keys(tool.get("input_schema"))):
            raise Violation(
                f"tools.{t}.custom.input_schema.properties: Property keys should match pattern "
                f"'{pattern}'"
            )


def schemas_are_not_combined_at_the_top(prompt):
    for t, tool in enumerate(prompt.tools):
        if tool.get("input_schema", {}).keys() & {"oneOf", "allOf", "anyOf"}:
            raise Violation(
                f"tools.{t}.custom.input_schema: input_schema does not support oneOf, allOf, or "
                "anyOf at the top level"
            )


def some_tool_is_loaded(prompt):
    if prompt.tools and not prompt.loaded_tools:
        raise Violation(
            "At least one tool must have defer_loading=false. All tools cannot be deferred."
        )


def references_name_a_tool(prompt):
    names = {tool["name"] for tool in prompt.tools}
    for _, block in prompt.of_type("tool_reference"):
        if block["tool_name"] not in names:
            raise Violation(f"Tool reference '{block['tool_name']}' not found in available tools")


def references_stand_alone(prompt):
    for _, block in prompt.of_type("tool_result"):
        types = {inner["type"] for inner in inside(block)}
        if types > {"tool_reference"}:
            raise Violation(
                "Tool definitions/code execution functions cannot be mixed with other content"
            )


def _property_keys(schema):
    """At any depth. Reports show only the top being checked, so this is the stricter reading."""
    if isinstance(schema, list):
        for each in schema:
            yield from _property_keys(each)
    elif isinstance(schema, dict):
        for keyword, value in schema.items():
            if keyword == "properties":
                yield from value
                yield from _property_keys(list(value.values()))
            elif keyword not in ("const", "default", "enum", "examples"):
                yield from _property_keys(value)


def _call_ids(message):
    return [block["id"] for block in message["content"] if block["type"] == "tool_use"]


PAIRING = (
    call_ids_are_unique,
    results_answer_the_previous_message,
    calls_are_answered_ahead_of_any_text,
)
RULES = (
    error_results_hold_only_text,
    tool_names_are_unique,
    property_keys_are_plain,
    schemas_are_not_combined_at_the_top,
    some_tool_is_loaded,
    references_name_a_tool,
    references_stand_alone,
)
