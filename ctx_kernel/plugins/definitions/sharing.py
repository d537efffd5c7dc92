"""Keep definitions in project memory, and take in those that the team keeps there.

The memory is ordinary Markdown: the user's words, a line that names the definition, and its code.
Nothing of it runs, or counts as the user's instruction, until this user has approved that code.
"""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from ctx_kernel.context.definitions import completed, heading, meaning, source, with_bases
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined, Remembered
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.plugins.memory.store import explained, readable, store_for
from ctx_kernel.user import User, agrees
from memdir import Memory, MemoryDir
from memdir.fields import clean
from memdir.text import shorten

_WRITTEN = re.compile(
    r"^(?P<kind>Definition|Exclusion) +`(?P<name>\w+)\((?P<table>[^`\n]+)\)`[^\n]*\s+"
    r"(?P<fence>```+) *(?P<language>python|sql) *\n(?P<code>.*?)\n *(?P=fence) *$",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)
_LONGEST_WORDS = 2000
_UNSETTLED = "?"  # stands for the version of a definition that the team's files give in two ways
_Files = dict[str, list[tuple[Memory, Defined]]]  # by the definition's name


def as_markdown(definition: Defined) -> str:
    kind = "Exclusion" if definition.excludes else "Definition"
    title = f"{kind} `{definition.name}({definition.table})`"
    if meaning(definition).startswith("leaves out"):
        title += " leaves out the rows where"
    return f"{definition.text}\n\n{title}:\n\n```{definition.language}\n{definition.code}\n```"


def written_in(text: str) -> list[Defined]:
    words = shorten(_WRITTEN.sub("", text).strip(), _LONGEST_WORDS)

    def read(name: str, table: str, code: str, language: str, kind: str, **_: str) -> Defined:
        found = Defined(0, 0, text=words or name, name=name, code=code.strip(), table=table)
        found = replace(found, language=language.lower(), excludes=kind.lower() == "exclusion")
        return replace(found, reviewed=True, shared=True)

    return [read(**found.groupdict()) for found in _WRITTEN.finditer(text)]


def versions(store: MemoryDir) -> dict[str, str]:
    """Map the name of each shared definition to its version."""
    return {name: _version(found) for name, found in _files(store).items()}


def settled(store: MemoryDir) -> dict[str, Defined]:
    """Return the shared definitions, but for those that are unsettled or damaged."""
    files, found = _files(store), {}
    for name in files:
        with suppress(CtxError):
            found[name] = _settled(name, files)
    return found


def _settled(name: str, files: _Files) -> Defined:
    if _version(files[name]) == _UNSETTLED:
        raise CtxError("It is given in two ways. Keep one.")
    theirs, others = files[name][0][1], {x: found[0][1] for x, found in files.items()}
    return completed(theirs, others)


def _files(store: MemoryDir) -> _Files:
    found = defaultdict(list)
    for memory in (x for x in readable(store) if "```" in x.body and not x.private):
        for text in memory.versions or [memory.body]:
            for definition in written_in(text):
                found[definition.name].append((memory, definition))
    return found


def _version(found: list[tuple[Memory, Defined]]) -> str:
    first, *others = {definition.version for _, definition in found}
    return _UNSETTLED if others else first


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
        keeper, files, remarks = self._keeper, _files(self._store), list[str]()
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
        files = _files(store)
        for each in with_bases([keeper.named(name).name], keeper.in_force):
            text = as_markdown(keeper.approved(each))
            written = written_in(clean(text))
            if [x.version for x in written] != [each.version]:
                raise CtxError(f"Project memory would mask or alter the code of {each.name}.")
            known = {memory.file: memory for memory, _ in files.get(each.name, [])}
            held = {x.name for memory in known.values() for x in written_in(memory.body)}
            if len(known) > 1 or len(held) > 1:
                raise CtxError(f"Edit {each.name} by hand, in {' and '.join(known)}.")
            with explained():
                if known:
                    memory = store.update(next(iter(known)), text).memory
                else:
                    memory = store.add(text, name=each.name, tags=["definition"]).memory
            # With this record, erasing the prompt that has the words reaches the memory too.
            keeper.session.record(Remembered("wrote", memory.id, False, each.turn))
            shared = replace(each, text=written[0].text, shared=True, reviewed=True, run="")
            keeper.adopt(shared, by_hand=True)
            lines.append(f"Shared {each.name} as {store.path.name}/{memory.file}.")
        self.catch_up()
        return " ".join([*lines, "Commit that for the team to have it."])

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
