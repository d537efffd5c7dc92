"""Write the conversation as plain text, for jobs that read it but do not take part in it."""

from collections.abc import Iterator

from ctx_kernel.context.items import UserMessage
from ctx_kernel.context.view import View
from ctx_kernel.figures import worked
from ctx_kernel.journal import records as r


def rounds_as_text(view: View) -> Iterator[str]:
    for item in view.swept().items:
        if isinstance(item, UserMessage):
            yield _tagged("user" if item.topic == "prompt" else "notice", item.content)
        else:
            reply = "" if item.staged else _tagged("agent", item.blocks)
            yield reply + "".join(_tagged("result", result.content) for result in item.results)


def record_as_text(record: r.Record, result_chars: int) -> str:
    match record:
        case r.Prompted():
            return _tagged("user", [{"type": "text", "text": record.text}])
        case r.Replied(staged=False):
            return _tagged("agent", record.blocks)
        case r.Answered():
            return _tagged("result", record.content, result_chars)
        case r.Notice(topic="restart") | r.Rewound():
            return f"{record.text}\n"
    return ""


def _tagged(speaker: str, content: list[r.Block], limit: int | None = None) -> str:
    text = "\n".join(filter(None, (_block_text(x, speaker) for x in content)))
    if limit and len(text) > limit:
        text = f"{text[: limit * 2 // 3]}\n[…]\n{text[-limit // 3 :]}"
    return f"<{speaker}>\n{text}\n</{speaker}>\n" if text else ""


def _block_text(block: r.Block, speaker: str) -> str:
    match block["type"]:
        case "text":
            return worked(block["text"]) if speaker == "agent" else str(block["text"])
        case "tool_use":
            return f"[calls {block['name']}]\n" + "\n".join(map(str, block["input"].values()))
        case "image" | "document":
            return f"[{block['type']}]"
    return ""
