"""Word what the user is told about rewrites and standing instructions."""

from ctx_kernel.journal import records as r

CROWDING = (
    "The standing instructions have outgrown their tenth of the budget, and take room from the "
    "conversation. If that runs out, the oldest leave the model's view. Drop some, or raise "
    "budget_tokens."
)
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


def losses(compaction: r.Compacted) -> list[str]:
    """Return the warnings that the user gets before this compaction is made."""
    lines = []
    if compaction.unread_dropped:
        lines.append(
            f"Warning: there is no room for {counted(compaction.unread_dropped, 'older prompt')} "
            "that the note-taker has not read, so instructions there are out of view until it has. "
            "Add those that matter with `%context rules add TEXT`."
        )
    if left_out := compaction.rules_left_out:
        why = "There is no room for them: drop some, or raise budget_tokens"
        if compaction.unread_dropped:
            why = "Those prompts may have withdrawn them"
        lines.append(
            f"Warning: these standing instructions leave the model's view: {numbered(left_out)}. "
            f"{why}. They stay in `%context rules`."
        )
    return lines


def rule_news(changes: list[r.RuleChange]) -> str:
    """Name the rules by number alone, since a prompt may be made private before this is shown."""
    added = [change.number for change in changes if isinstance(change, r.RuleAdded)]
    withdrawn = [change.number for change in changes if isinstance(change, r.RuleWithdrawn)]
    parts = [
        f"{verb} {numbered(x)}" for verb, x in (("added", added), ("withdrew", withdrawn)) if x
    ]
    return f"Standing instructions: {' and '.join(parts)}. `%context rules` lists them."


def numbered(rules: list[int]) -> str:
    return f"rule{'s' * (len(rules) > 1)} {', '.join(map(str, rules))}"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
