"""Keep definitions in project memory, and take in those that the team keeps there.

Nothing of one runs, or counts as the user's instruction, until this user has approved that code.
"""

from contextlib import suppress
from dataclasses import replace

from ctx_kernel.context.definitions import completed, heading, meaning, source, with_bases
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined, Remembered
from ctx_kernel.plugins.definitions.files import (
    TAG,
    Files,
    Written,
    as_markdown,
    files_in,
    written_in,
)
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.plugins.memory.store import explained, store_for
from ctx_kernel.python.formulas import bare_columns
from ctx_kernel.user import User, agrees
from memdir import Memory, MemoryDir
from memdir.fields import clean

_UNSETTLED = "?"  # stands for the version of a definition that the team's files give in two ways


def versions(store: MemoryDir) -> dict[str, str]:
    """Map the name of each shared definition to its version."""
    return {name: _version(found) for name, found in files_in(store).items()}


def settled(store: MemoryDir) -> dict[str, Defined]:
    """Return the shared definitions, but for those that are unsettled or damaged."""
    files, found = files_in(store), {}
    for name in files:
        with suppress(CtxError):
            found[name] = _settled(name, files)
    return found


def _settled(name: str, files: Files) -> Defined:
    if not all(written.definition.code for _, written in files[name]):
        raise CtxError(
            f"It cannot be read. It needs a line such as Definition `{name}(df)`, and then one "
            "block of code that is marked python or sql."
        )
    if _version(files[name]) == _UNSETTLED:
        raise CtxError("It is given in two ways. Keep one.")
    theirs, columns = files[name][0][1]
    others = {x: found[0][1].definition for x, found in files.items() if x not in columns}
    return completed(theirs, others)


def _version(found: list[tuple[Memory, Written]]) -> str:
    first, *others = {written.definition.version for _, written in found}
    return _UNSETTLED if others else first


def _columns(definition: Defined) -> set[str]:
    is_sql = definition.language == "sql"
    return (
        set() if is_sql else bare_columns(definition.code, definition.table, definition.builds_on)
    )


class Sharing:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._declined: set[str] = set()
        # `catch_up` replaces these two whole, since the sidebar's thread reads them.
        self.waiting: list[Defined] = []  # for approval
        self.remarks: list[str] = []

    @property
    def _store(self) -> MemoryDir:
        at = self._keeper.workspace
        return store_for(at.project, at.settings, at.session.view.profile.budget)

    def catch_up(self) -> None:
        """Take in what is new in the team's files, as far as it is approved."""
        keeper, files, remarks = self._keeper, files_in(self._store), list[str]()
        keeper.workspace.answers.store.shared = {name: _version(x) for name, x in files.items()}
        offered: dict[str, Defined] = {}
        for name, found in files.items():
            where = " and ".join(dict.fromkeys(memory.file for memory, _ in found))
            try:
                if self._is_news(theirs := _settled(name, files), remarks):
                    offered[name] = theirs
            except CtxError as error:
                remarks.append(f"The shared definition {name}, in {where}, was not taken. {error}")
        unapproved = {x.name: x for x in keeper.in_force.values() if not keeper.is_approved(x)}
        offered = unapproved | offered
        waiting = []
        for each in with_bases(offered, offered):
            if keeper.workspace.settings.approval == "auto" or keeper.is_approved(each):
                keeper.adopt(each, by_hand=True)
            else:
                waiting.append(each)
        keeper.follow()
        gone = (x.name for x in keeper.in_force.values() if x.shared and x.name not in files)
        remarks += [f"{name} is no longer in project memory. It still holds here." for name in gone]
        self.waiting, self.remarks = waiting, remarks

    def ask(self, user: User, again: bool = False) -> None:
        """Show the code that waits for approval, and put it in force if the user agrees."""
        waiting = [x for x in self.waiting if again or source(x) not in self._declined]
        if waiting and user.can_answer:
            for each in waiting:
                user.show_code(f"{heading(each)}: {each.text}", source(each))
            if agrees(user, "This code comes from elsewhere, or has changed. Use it here?"):
                self.approve({each.name: each.version for each in waiting})
            else:
                self._declined.update(map(source, waiting))
        if names := ", ".join(each.name for each in self.waiting):
            user.tell(f"Not in use until you approve the code: {names}. See `%context rules`.")

    def approve(self, shown: dict[str, str]) -> None:
        """`shown` has the versions that the user saw, since a file may have changed meanwhile."""
        if approved := [x for x in self.waiting if shown.get(x.name) == x.version]:
            for each in approved:
                self._keeper.adopt(each, by_hand=True)
            self.catch_up()

    def share(self, name: str) -> str:
        """Write the definition, and those that it builds on, to project memory."""
        keeper, store, lines = self._keeper, self._store, []
        files = files_in(store)
        for each in with_bases([keeper.named(name).name], keeper.in_force):
            self._check_captures_nothing(each)
            text = as_markdown(keeper.approved(each), _columns(each))
            written = [x.definition for x in written_in(clean(text))]
            if [x.version for x in written] != [each.version]:
                raise CtxError(f"Project memory would mask or alter the code of {each.name}.")
            known = {memory.file: memory for memory, _ in files.get(each.name, [])}
            held = {x.name for memory in known.values() for x, _ in written_in(memory.body)}
            if len(known) > 1 or len(held) > 1:
                raise CtxError(f"Edit {each.name} by hand, in {' and '.join(known)}.")
            with explained():
                if known:
                    memory = store.update(next(iter(known)), text).memory
                else:
                    memory = store.add(text, name=each.name, tags=[TAG]).memory
            # With this record, erasing the prompt that has the words reaches the memory too.
            keeper.session.record(Remembered("wrote", memory.id, False, each.turn))
            shared = replace(each, text=written[0].text, shared=True, reviewed=True, run="")
            keeper.adopt(shared, by_hand=True)
            lines.append(f"Shared {each.name} as {store.path.name}/{memory.file}.")
        self.catch_up()
        return " ".join([*lines, "Commit that for the team to have it."])

    def _check_captures_nothing(self, new: Defined) -> None:
        """A file that does not list a column would take a new definition of that name for it."""
        if new.name in (files := files_in(self._store)) or new.language == "sql":
            return
        for name, theirs in settled(self._store).items():
            (memory, written), ours = files[name][0], self._keeper.in_force.get(name, theirs)
            if new.name in _columns(theirs) - written.columns - set(ours.builds_on):
                raise CtxError(
                    f"The shared {name} uses a column called {new.name}. Choose another name, or "
                    f"first run `%context rules share {name}`, which notes that in {memory.file}."
                )

    def _is_news(self, theirs: Defined, remarks: list[str]) -> bool:
        """What this notebook has changed or dropped for itself stays so."""
        rules, name = self._keeper.session.view.rules, theirs.name
        if not (ours := rules.definitions.get(name)):
            dropped = rules.versions(name)[-1:]
            return not (dropped and dropped[0].shared and dropped[0].version == theirs.version)
        if ours.version == theirs.version:
            return not ours.shared or ours.text != self._keeper.session.mask(theirs.text, "typed")
        if not ours.shared:
            remarks.append(
                f"This notebook has its own {name}. The team's is {meaning(theirs)}. Share yours, "
                "or drop it to use theirs."
            )
        return ours.shared
