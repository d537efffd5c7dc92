"""Describe problems in the memory folder, in words that are safe to save in a notebook."""

from memdir import MemoryDir
from memdir.disputes import Kind
from memdir.folder import is_index, is_private

_MOST_DISPUTES = 5
_CURES: dict[Kind, str] = {
    "conflict": "Choose in the Memory tab. `%memory show {}` shows them too.",
    "details": "`%memory show {}` shows them, and how to choose.",
    "half forgotten": "`git add` its file to keep it, or `git rm` it.",
    "disagreement": "Correct or forget one. If both hold, `%memory edit {} --confirm` says so.",
    "copy": "Forget one of them.",
}


def troubles(store: MemoryDir) -> list[str]:
    lines = [_unread(file, why) for file, why in store.skipped().items()]
    disputes = store.disputes()
    lines += [
        f"Unsettled: {dispute} {_CURES[dispute.kind].format(dispute.memories[0].mention)}"
        for dispute in disputes[:_MOST_DISPUTES]
    ]
    if len(disputes) > _MOST_DISPUTES:
        lines.append("More memories are unsettled. `%memory check` lists them.")
    lines += [
        f"Unsettled: A merge left two versions of some prose in {file}. Edit it to keep one."
        for file in store.conflicted_indexes()
    ]
    return list(dict.fromkeys(lines))


def _unread(file: str, why: str) -> str:
    if is_index(file):
        return f"The headings and prose of {file} were skipped. {why}"
    if is_private(file):
        return "A private memory was skipped. `%memory check --private` says why."
    return f"A memory was skipped. {why}"
