"""Have the side model merge, correct and prune memories, as one change that can be undone.

Shared memories are revised in requests that hold no private one, so none can leak into them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.plugins.memory.side import UnusableReply, ask_for_json
from ctx_kernel.plugins.memory.wording import MemoryText, entry, inert, labelled, unambiguous
from ctx_kernel.plugins.memory.writing import DETAILS, WORDS
from memdir import Memory, MemoryDir, acl, proposal
from memdir.changes import ChangeSet
from memdir.draft import Draft
from memdir.folder import is_index, is_private
from memdir.index import Index
from memdir.ledger import Ledger

_REWORDED = {key: DETAILS[key] for key in ("name", "description", "tags")}
_EDIT = {
    "type": "object",
    "properties": _REWORDED
    | {"id": WORDS, "text": WORDS, "why": WORDS}
    | {"absorbs": {"type": "array", "items": WORDS}, "forget": {"type": "boolean"}},
    "required": ["id"],
}
_SCHEMA = {
    "type": "object",
    "properties": {"edits": {"type": "array", "items": _EDIT}, "index": {"type": "string"}},
}
DREAM = Job(
    "dream",
    "Consolidating memory",
    "memories are merged only by `%memory dream`",
    reply_tokens=16_000,
    most_failures=1,  # It is the dearest job, and stays due until it succeeds.
)
_BATCH_TOKENS = 30_000  # so that a reply which rewrites much of it still fits


@dataclass
class Consolidation:
    side: SideModel
    store: MemoryDir

    def now(self) -> ChangeSet:
        """Consolidate at the user's request, which changes shared memories too."""
        ledger = Ledger(self.store)
        with ledger.consolidation_lock() as held:
            if not held:
                raise CtxError("A consolidation is already under way. Try again when it has ended.")
            change = self.store.apply(self._change(privacies=(False, True)))
            proposal.discard(self.store)
            ledger.record_consolidation()
        return change

    def if_due(self) -> list[str]:
        """Consolidate if it is time, only proposing shared changes. Return lines for the user."""
        ledger = Ledger(self.store)
        with ledger.consolidation_lock() as held:
            if not (held and ledger.consolidation_due()):  # another kernel may just have done it
                return []
            shared, private = self._change(privacies=(False,)), self._change(privacies=(True,))
            applied = self.store.apply(private)
            proposal.save(self.store, shared)
            ledger.record_consolidation()
        news = []
        if applied.edits:
            news.append(
                f"Consolidated your private memories ({extent(applied)}). "
                "`%memory dream --diff --private` shows how, and `--undo` takes it back."
            )
        if shared.edits:
            news.append(proposed(shared))
        return news + suggestions(self.store)

    def _change(self, privacies: tuple[bool, ...]) -> ChangeSet:
        draft = self.store.draft()  # Drafting first makes any later edit a conflict.
        reasons: list[str] = []
        for private in privacies:
            batches = list(self._batches(draft, private))
            for batch in batches:
                index = draft.indexes.get(private) if len(batches) == 1 else None
                reasons += self._revise(draft, batch, private, index)
        return replace(draft.change("Consolidate", "consolidate"), reasons=tuple(reasons))

    def _batches(self, draft: Draft, private: bool) -> Iterator[dict[Memory, str]]:
        """Batch similar memories together, leaving out any that is too long to show whole."""
        room = min(_BATCH_TOKENS, self.side.room(DREAM) * 2 // 3)
        writable = acl.writable(self.store.folder, draft.memories.values(), self.store.author)
        # A user memory in a shared file is misplaced, and `check` moves it.
        memories = [m for m in writable if m.private == private == is_private(m.file)]
        # A merge conflict is for a person, and so is code, which must not be reworded.
        memories = [m for m in memories if not (m.version_details or "```" in m.body)]
        memories.sort(key=lambda m: (sorted(m.data), m.tags[:1], m.name.lower()))
        batch: dict[Memory, str] = {}
        left = room
        for shown in MemoryText.each(self.side.session, self.store, unambiguous(memories)):
            memory, text = shown.memory, self._described(shown)
            if (size := self.side.size(text)) > room:
                continue
            if size > left:
                yield batch
                batch, left = {}, room
            batch[memory], left = text, left - size
        if batch:
            yield batch

    def _described(self, shown: MemoryText) -> str:
        session, memory = self.side.session, shown.memory
        about = inert(session, f"description: {memory.description}\ntags: {', '.join(memory.tags)}")
        return shown.text().replace("\n", f"\n{about}\n", 1)

    def _revise(
        self, draft: Draft, batch: dict[Memory, str], private: bool, index: Index | None
    ) -> list[str]:
        side, parts = self.side, list(batch.values())
        room = side.room(DREAM) // 7
        saved = self.store.index_texts()[private] if index and not index.has_conflict else ""
        listed = inert(side.session, saved)
        if has_index := bool(listed) and side.size(listed) <= room:
            parts.append(f"<index>\n{listed}</index>")
        if private:
            shared = [entry(side.session, m) for m in draft.memories.values() if not m.private]
            parts += ["<shared>", *side.fitting(shared, room), "</shared>"]
        answer = ask_for_json(side, DREAM, "\n".join(parts), _SCHEMA)
        if index and has_index and answer.get("index"):
            _tighten(draft, index, answer["index"], private)
        shown = labelled(batch)
        return [reason for edit in answer.get("edits", []) if (reason := _edit(draft, edit, shown))]


def _edit(draft: Draft, edit: dict[str, Any], shown: dict[str, Memory]) -> str:
    """Stage an edit and return its reason. It may name only shown memories, and each only once."""
    try:
        memory, *absorbed = (_taken(shown, x) for x in [edit["id"], *edit.get("absorbs", [])])
    except KeyError as error:
        raise UnusableReply(
            f"The side model named {error} twice or without having seen it, so memory is "
            "unchanged. Try again."
        ) from None
    if edit.get("forget"):
        draft.forget(memory.file)
    else:
        draft.update(memory.file, edit.get("text"), **{k: edit[k] for k in _REWORDED if k in edit})
        for other in absorbed:
            draft.absorb(memory.file, other.file)
    return f"{memory.id}: {edit['why']}" if "why" in edit else ""


def _taken(shown: dict[str, Memory], name: str) -> Memory:
    memory = shown[name]
    for each in labelled([memory]):
        del shown[each]
    return memory


def _tighten(draft: Draft, index: Index, text: str, private: bool) -> None:
    """Stage the model's rewrite of the index, unless it loses someone's heading or prose."""
    prose = {line.strip() for line in index.lines if not index.entry_file(line)}
    if prose <= {"", *map(str.strip, text.splitlines())}:
        draft.rewrite_index(text, private=private)
        draft.indexes[private].follow(draft.memories.values(), draft.unread)


def extent(change: ChangeSet) -> str:
    topics = [edit for edit in change.edits if not is_index(edit.file)]
    gone = sum(edit.after is None for edit in topics)
    return f"{len(topics) - gone} revised, {gone} removed" if topics else "the index only"


def proposed(change: ChangeSet) -> str:
    return (
        f"Changes to shared memories are proposed ({extent(change)}). Read them with "
        "`%memory dream --diff`, then use `--accept` or `--discard`."
    )


def suggestions(store: MemoryDir) -> list[str]:
    return [
        f"Recalled {count} times: `%memory promote {memory.id}` would put it in the project's docs."
        for memory, count in Ledger(store).promotion_candidates()[:3]
    ]
