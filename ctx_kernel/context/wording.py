"""What the user is told of a rewrite."""

from ctx_kernel.journal import records as r

_COMPACTED = {
    "notes": "Compacted from the session notes",
    "summary": "Compacted to a summary",
    "fallback": "Dropped the oldest steps from view, with no summary",
}


def announcement(what: str, before: int, after: int) -> str:
    return f"{what}: {before:,} → {after:,} tokens."


def described(change: r.Rewrite) -> str:
    match change:
        case r.Cleared():
            return f"Cleared {counted(len(change.calls), 'old output')} from view"
        case r.Snipped() if change.first_turn == change.last_turn:
            return f"Snipped turn {change.first_turn}"
        case r.Snipped():
            return f"Snipped turns {change.first_turn} to {change.last_turn}"
        case r.Compacted():
            return _COMPACTED[change.method]
        case r.ImagesDropped():
            return f"Dropped {counted(len(change.files), 'image')} that the server would not take"
        case r.MemoriesChanged():
            return "Took corrected and forgotten memories out of view"
        case r.Undone():
            return "Undid the last clearing, snip or compaction"
    return "Dropped the model's earlier thinking, which the server would not take"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
