"""Make it harmless that Run All repeats every `%memory` line, in every clone.

A repeat must not fail, double a memory, or take back what somebody has done since. So a line whose
work was done once and changed later only prints a message, unless the user adds `--again`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from memdir import Memory, MemoryDir, git
from memdir.changes import ChangeSet, Kind
from memdir.fields import clean
from memdir.names import Names, loosely
from memdir.past import Trace, spend, traces_of


@dataclass
class Said:
    """This records when, and in which cells, a kernel was given a certain text or name."""

    after: int  # the id of the latest change when it was first given
    cells: set[str] = field(default_factory=set)


class Repeats:
    """Each `of_` method returns a message to show instead of running a command, or "" to run it."""

    def __init__(self, store: MemoryDir, cell: str, said: dict[str, Said] | None) -> None:
        """`said` lasts as long as the kernel. A terminal has none."""
        self._store, self._cell, self._said = store, cell, said
        self._past, self._names = store.past(), Names(store.memories())

    def of_add(
        self, text: str, private: bool, again: bool, is_inherited: Callable[[], bool]
    ) -> str:
        """`is_inherited` tells whether the line came with the notebook, and was not typed now."""
        body = clean(text)
        is_meant = self._is_meant(body, "forget", lambda trace: trace.has_text(body))
        insists = again and self._insists(f"add {body}", private)
        same = [memory for memory in self._store.memories() if memory.body == body]
        if held := next((memory for memory in same if memory.private == private), None):
            return f"Already remembered, as {held.mention}. `%memory edit` changes its details."
        if same:
            hint = "" if private else f" `%memory share {same[0].mention}` shares it."
            where = "for the team" if private else "privately"
            return f"Already remembered {where}, as {same[0].mention}.{hint}"
        traces = self._past.with_text(body)
        if private and not traces and is_inherited():
            return (
                "This line came with the notebook, and may be a colleague's private memory, so "
                "nothing was done. To make it yours, use the Memory tab, "
                f"or {'remove' if again else 'add'} `--again`."
            )
        if insists or not traces:
            return ""
        if now := next(filter(None, map(self._past.now, traces)), None):
            if Trace.of(now).has_text(body):  # it differs only in case or punctuation
                return f"Already remembered, as {now.mention}."
            revised = f"has been revised since (`%memory show {now.mention}`)"
            return _skipped(f"This was remembered, and {revised}", again)
        fate = "is in a colleague's files or was" if self._store.index_only else "has been"
        why = f"This was remembered, and {fate} forgotten since"
        return "" if is_meant else _skipped(why, again)

    def of_edit(self, memory: Memory, text: str, again: bool) -> str:
        body = clean(text)
        is_meant = self._is_meant(body, "update", lambda trace: trace.has_text(body))
        is_meant |= again and self._insists(f"edit {memory.id} {body}", memory.private)
        had_it = memory in map(self._past.now, self._past.with_text(body))
        if is_meant or not had_it or Trace.of(memory).has_text(body):
            return ""
        return _skipped(f"{memory.mention} said that once, and has been revised since", again)

    def of_once(self, option: str, memory: Memory, again: bool, is_cell_known: bool) -> str:
        """`--confirm` and `--keep` are for the warning that the user saw, so a cell counts once.

        Cells' ids may change between copies of a notebook. So after the first time for a memory,
        a cell is taken to be new only if this kernel has also run the line from another cell.
        """
        if self._said is None:
            return ""
        words, folder = f"{option} {memory.id}", self._store.folder
        cells = self._said.setdefault(words, Said(0)).cells
        follows_another = bool(cells - {self._cell})
        cells.add(self._cell)
        is_first = spend(folder, words, memory.private)
        is_new = is_cell_known and spend(folder, f"{words} {self._cell}", memory.private)
        insists = again and spend(folder, f"{words} again", memory.private)
        if is_first or (is_new and follows_another) or insists:
            return ""
        anew = "run this line in a new cell" if is_cell_known else "use a terminal"
        return (
            f"`--{option}` may be left from an earlier warning on {memory.mention}, so it was not "
            f"applied. If you mean it for this one, {anew}, or use the Memory tab."
        )

    def of_forget(self, name: str, again: bool) -> str:
        """Spare a memory that took the name, or was brought back, after an earlier forget."""
        words = f"forget {loosely(name)}"
        is_meant = self._is_meant(words, "add", lambda trace: trace.has_name(name))
        traces = self._past.with_name(name)
        if not (named := self.named(name)):
            return f"{name} is forgotten already." if traces else ""
        is_meant |= again and self._insists(words, named[0].private)
        if is_meant or not any(x.forgotten or not self._past.now(x) for x in traces):
            return ""
        return _skipped(f"{name} was forgotten once, and has been remembered since", again)

    def named(self, name: str) -> list[Memory]:
        """Return the memories that have this name, or else those that had it before an edit."""
        return self._names.matching(name) or list(
            dict.fromkeys(filter(None, map(self._past.now, self._past.with_name(name))))
        )

    def was_named(self, name: str) -> bool:
        return bool(self._past.with_name(name))

    def _insists(self, words: str, private: bool) -> bool:
        """Tell whether `--again` counts. Cells get rerun, so for shared files it counts once."""
        return self._said is None or private or spend(self._store.folder, words)

    def _is_meant(self, words: str, takes_back: Kind, concerns: Callable[[Trace], bool]) -> bool:
        """Tell whether the user is reversing a `takes_back` change that was made in this clone.

        In a notebook, the same words must have come from another cell before, and this cell must
        be new to them. Otherwise the line is only being run again.
        """
        store, after = self._store, 0
        if self._said is not None:
            latest = next(store.history(), ChangeSet("", ())).id or 0
            said = self._said.setdefault(words, Said(latest))
            is_new_cell = bool(said.cells) and self._cell not in said.cells
            said.cells.add(self._cell)
            if not is_new_cell:
                return False
            after = said.after
        kinds = (takes_back, "undo")
        since = (x for x in store.history() if (x.id or 0) > after and x.kind in kinds)
        return any(concerns(trace) for each in since for trace in traces_of(store.folder, each))


def is_committed(store: MemoryDir, line: str) -> bool:
    """Tell whether a notebook in git's last commit has a line that ends like this."""
    encoded = (json.dumps(line, ensure_ascii=escape)[1:-1] for escape in (False, True))
    endings = [text + end for text in encoded for end in ('"', "\\n")]
    return git.has_committed(store.path.parent, endings, "*.ipynb")


def _skipped(why: str, again: bool) -> str:
    cure = "In a cell, `--again` counts once. Use the Memory tab or a terminal."
    return f"{why}, so nothing was done. {cure if again else 'If you mean it, add `--again`.'}"
