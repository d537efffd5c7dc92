"""Server-side clearing of old tool results.

The selection follows LiteLLM's imitation of the API. It is recomputed for every request, and
only whole batches go, so the boundary (and with it the cache) holds still between batches.
The API's documentation allows another reading, `slides`: once there is a batch to clear, all but
the newest results go, so the boundary moves with every call.
"""

from dataclasses import replace

from .prompt import inside

CLEAR_TOOL_USES = "clear_tool_uses_20250919"
PLACEHOLDER = "[This tool result was cleared to save context]"
TOO_SHORT_TO_CLEAR = range(1, 47)  # bytes


def apply_edits(prompt, slides=False):
    """The prompt that the model sees, and the `applied_edits` to report."""
    applied = []
    for edit in (prompt.body.get("context_management") or {}).get("edits", []):
        if edit["type"] == CLEAR_TOOL_USES and (ids := _select(prompt, edit, slides)):
            before, prompt = prompt, _clear(prompt, ids, edit)
            applied.append(
                {
                    "type": CLEAR_TOOL_USES,
                    "cleared_tool_uses": len(ids),
                    "cleared_input_tokens": before.tokens - prompt.tokens,
                }
            )
    return prompt, applied


def _select(prompt, edit, slides):
    calls = {block["id"]: block for _, block in prompt.of_type("tool_use")}
    trigger = edit.get("trigger") or {"type": "input_tokens", "value": 100_000}
    if (len(calls) if trigger["type"] == "tool_uses" else prompt.tokens) <= trigger["value"]:
        return set()

    results = [block for _, block in prompt.of_type("tool_result")]
    excluded = edit.get("exclude_tools") or []
    counted = [
        result
        for result in results
        if calls[result["tool_use_id"]]["name"] not in excluded and not _is_short(result)
    ]
    keep = (edit.get("keep") or {"value": 3})["value"]
    batch_tokens = (edit.get("clear_at_least") or {"value": 0})["value"]

    chosen, batch, saved = set(), set(), 0
    for result in counted[: max(0, len(counted) - keep)]:
        if result is results[-1]:
            break
        batch.add(result["tool_use_id"])
        pair = (calls[result["tool_use_id"]], result)
        saved += sum(prompt.size(block) - prompt.size(_cleared(block, edit)) for block in pair)
        if not batch_tokens or saved >= batch_tokens or (slides and chosen):
            chosen |= batch
            batch, saved = set(), 0
    return chosen


def _is_short(result):
    blocks = inside(result)
    if any(block["type"] != "text" for block in blocks):
        return False
    return sum(len(block["text"].encode()) for block in blocks) in TOO_SHORT_TO_CLEAR


def _cleared(block, edit):
    if block["type"] == "tool_result":
        return {**block, "content": PLACEHOLDER}
    inputs = edit.get("clear_tool_inputs") or []
    return {**block, "input": {}} if inputs is True or block["name"] in inputs else block


def _clear(prompt, ids, edit):
    def edited(block):
        return _cleared(block, edit) if block.get("tool_use_id", block.get("id")) in ids else block

    messages = [{**m, "content": [edited(b) for b in m["content"]]} for m in prompt.messages]
    return replace(prompt, messages=messages)
