"""A message as the events of a stream."""

import json
import math

DELTAS_PER_BLOCK = 4


def opening(message):
    usage = {**message["usage"], "output_tokens": 1}
    usage.pop("output_tokens_details", None)
    start = {**message, "content": [], "stop_reason": None, "stop_details": None, "usage": usage}
    start.pop("context_management", None)
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}


def content(message, cut_input):
    for index, block in enumerate(message["content"]):
        start, deltas = _split(block, cut_input and block is message["content"][-1])
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


def closing(message):
    delta = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    usage = {key: value for key, value in message["usage"].items() if key != "cache_creation"}
    event = {"type": "message_delta", "delta": delta, "usage": usage}
    if "context_management" in message:
        event["context_management"] = message["context_management"]
    yield event
    yield {"type": "message_stop"}


def _split(block, cut):
    """A block's empty start, and the deltas that fill it."""
    match block["type"]:
        case "text":
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
            return {**block, "text": ""}, deltas
        case "thinking":
            deltas = [{"type": "thinking_delta", "thinking": x} for x in pieces(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
            return {**block, "thinking": "", "signature": ""}, deltas
        case "tool_use":
            whole = json.dumps(block["input"])
            # Three short of the end is inside the last value, if that is a string.
            parts = pieces(whole[: max(1, len(whole) - 3)] if cut else whole)
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
            return {**block, "input": {}}, deltas
    return block, []


def pieces(text):
    step = math.ceil(len(text) / DELTAS_PER_BLOCK) or 1
    return [text[start : start + step] for start in range(0, len(text), step)]
