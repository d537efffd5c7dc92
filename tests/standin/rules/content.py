"""Rules about messages and their blocks."""

from ..script import Violation

# Block type: (required keys, optional keys).
BLOCK_KEYS = {
    "text": ({"text"}, {"cache_control", "citations"}),
    "image": ({"source"}, {"cache_control", "transformations"}),
    "document": ({"source"}, {"cache_control", "citations", "context", "title"}),
    "tool_use": ({"id", "name", "input"}, {"cache_control", "caller", "toolset_name"}),
    "tool_result": (
        {"tool_use_id"},
        {"cache_control", "content", "is_error", "status", "toolset_name"},
    ),
    "server_tool_use": ({"id", "name", "input"}, {"cache_control", "caller"}),
    "web_search_tool_result": ({"tool_use_id", "content"}, {"cache_control", "caller"}),
    "tool_reference": ({"tool_name"}, {"cache_control"}),
    "thinking": ({"thinking", "signature"}, set()),
    "redacted_thinking": ({"data"}, set()),
}


def blocks_have_exactly_their_keys(prompt):
    for path, block in prompt.nested_blocks:
        kind = block.get("type")
        if kind not in BLOCK_KEYS:
            raise Violation(f"{path}: Input tag '{kind}' does not match any of the expected tags")
        required, optional = BLOCK_KEYS[kind]
        if missing := required - block.keys():
            raise Violation(f"{path}.{kind}.{min(missing)}: Field required")
        if extra := block.keys() - required - optional - {"type"}:
            raise Violation(f"{path}.{kind}.{min(extra)}: Extra inputs are not permitted")


def messages_are_not_empty(prompt):
    sent = prompt.body["messages"]
    if not sent:
        raise Violation("messages: at least one message is required")
    for n, message in enumerate(sent):
        if not message["content"] and (n < len(sent) - 1 or message["role"] != "assistant"):
            raise Violation(
                f"messages.{n}: all messages must have non-empty content "
                "except for the optional final assistant message"
            )


def text_is_not_blank(prompt):
    for path, block in prompt.of_type("text"):
        section = path.partition(".")[0]
        if not block["text"]:
            raise Violation(f"{section}: text content blocks must be non-empty")
        if block["text"].isspace():
            raise Violation(f"{section}: text content blocks must contain non-whitespace text")


def user_speaks_first(prompt):
    if prompt.messages[0]["role"] != "user":
        raise Violation('messages: first message must use the "user" role')


def system_messages_follow_a_user_turn(prompt):
    roles = [message["role"] for message in prompt.messages]
    for n, role in enumerate(roles):
        if role in ("user", "assistant"):
            continue
        if role != "system" or not prompt.model.system_messages:
            raise Violation(f'messages.{n}: Unexpected role "{role}"')
        if roles[n - 1] != "user" or roles[n + 1 : n + 2] == ["user"]:
            raise Violation(
                f"messages.{n}: a system message must follow a user turn, "
                "and be last or followed by an assistant turn"
            )


def no_prefill(prompt, paused):
    """`paused` holds the content of each reply that ended in pause_turn."""
    last = prompt.messages[-1]
    if last["role"] != "assistant" or prompt.model.prefill:
        return

    def ending(blocks):
        return [prompt.fingerprint("assistant", block) for block in blocks[-1:]]

    if ending(last["content"]) not in map(ending, paused):
        raise Violation(
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )


RULES = (
    blocks_have_exactly_their_keys,
    messages_are_not_empty,
    text_is_not_blank,
    user_speaks_first,
    system_messages_follow_a_user_turn,
)
