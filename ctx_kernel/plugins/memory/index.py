"""Keep the memories in the model's view in step with the memory files."""

import re

from ctx_kernel.context.findings import FINDING
from ctx_kernel.context.items import notice
from ctx_kernel.journal import records as r
from ctx_kernel.plugins.memory.wording import (
    UNSETTLED,
    MemoryText,
    disputes_over_texts,
    inert,
    label,
    unsettled,
)
from ctx_kernel.session.session import Session
from memdir import Memory, MemoryDir
from memdir.index import PRIVATE_HEADING
from memdir.text import split_lines

LISTED = "listed "  # This prefix on a version means that only the memory's entry is in view.
_MOST_DISPUTES = 10
_INDEX = "The index of project memory (MEMORY.md). memory_read opens an entry."
_OVER_LIMIT = "The index is over its limit, and is cut here. memory_search finds the rest."
_TARGET = re.compile(r"\]\((?:[^()]*/)?([^()/]+)\)")
_CHANGED = (
    "Some memories have been corrected or forgotten. Only what project memory says now holds, "
    "whatever earlier answers or a summary took from it."
)
_REMARKED = "The warnings or details of some memories have changed. Their texts have not."


def bring_up_to_date(session: Session, store: MemoryDir, with_index: bool) -> list[Memory]:
    """Tell the model of new memories, and take those that no longer hold out of its view.

    Returns the memories that the model had read in an earlier form.
    """
    latest = session.view.state_notices.get("index")
    before = latest.lines if isinstance(latest, r.IndexNotice) else []
    shown, valid = _lines(session, store) if with_index else ([], [])
    if shown != before:
        text = _index_notice(_INDEX, shown) if shown else ""
        session.record(r.IndexNotice("index", text, known=bool(before), lines=shown))

    outdated, read, reworded = _outdated(session, store)
    gone = set(filter(str.strip, before)) - set(valid)
    reworded |= any(not line.startswith((UNSETTLED, PRIVATE_HEADING)) for line in gone)
    news = [f"New: {line}" for line in shown if before and line.strip() and line not in before]
    if changed := outdated or gone:
        session.record(r.MemoriesChanged(outdated))
    if changed or news:
        heading = _CHANGED if reworded else _REMARKED if changed else "MEMORY.md has grown."
        session.record(r.Notice("index", _index_notice(heading, news)))
    return read


def _index_notice(heading: str, lines: list[str]) -> str:
    return notice("\n".join([heading, "<index>", *lines, "</index>"]) if lines else heading)


def _lines(session: Session, store: MemoryDir) -> tuple[list[str], list[str]]:
    """Return the index lines to show, and all valid lines, including those that do not fit."""
    loaded, disputes = store.index(), disputes_over_texts(store)
    by_name = {memory.file.rpartition("/")[2]: memory for memory in store.memories()}

    def relabelled(link: re.Match[str]) -> str:
        memory = by_name.get(link[1])
        return f"]({label(memory)})" if memory and label(memory) != memory.id else link[0]

    def worded(lines: list[str]) -> list[str]:
        return inert(session, _TARGET.sub(relabelled, "\n".join(lines))).strip().splitlines()

    limit = [_OVER_LIMIT] if loaded.omitted else []
    shown = worded([*split_lines(loaded.text), *limit, *map(unsettled, disputes[:_MOST_DISPUTES])])
    return shown, [*shown, _OVER_LIMIT, *worded(list(loaded.omitted[: store.max_lines]))]


def _outdated(session: Session, store: MemoryDir) -> tuple[list[str], list[Memory], bool]:
    """Find the outdated memories in view.

    Returns their ids, the new form of those read in full, and whether any text changed or went.
    """
    seen = {x for x in session.view.memories() if not x[0].startswith(FINDING)}
    ids = {name for name, _ in seen}
    texts = MemoryText.each(session, store, (m for m in store.memories() if m.id in ids))
    stale, reworded = set(), False
    for name, version in seen:
        now = [text for text in texts if text.memory.id == name]
        if not any(text.is_current(version) for text in now):
            stale.add((name, version))
            reworded |= not any(text.has_same_words(version) for text in now)
    read = {name for name, version in stale if not version.startswith(LISTED)}
    return (
        sorted({name for name, _ in stale}),
        [x.memory for x in texts if x.memory.id in read],
        reworded,
    )
