"""Change the list of definitions, and keep the kernel in step with it."""

from dataclasses import replace
from typing import Any

from ctx_kernel.context import rule_reading
from ctx_kernel.context.definitions import (
    approvable,
    completed,
    exclusions_for,
    meaning,
    source,
    with_bases,
)
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.plugins.definitions import effect
from ctx_kernel.plugins.definitions.binding import Bindings
from ctx_kernel.python import formulas
from ctx_kernel.recordings import signing
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.workspace import Workspace
from memdir.secrets import MASK


class Keeper:
    def __init__(self, workspace: Workspace, kernel: LiveKernel) -> None:
        self.workspace, self.kernel, self.bindings = workspace, kernel, Bindings(kernel)
        # Recorded code may call one that has been withdrawn, and a Run All must get past it.
        self.lent: dict[str, r.Defined] = {}
        self._followed: dict[str, r.Defined] = {}

    @property
    def session(self) -> Session:
        return self.workspace.session

    @property
    def in_force(self) -> dict[str, r.Defined]:
        return self.session.view.rules.definitions

    def named(self, name: str) -> r.Defined:
        if name not in self.in_force:
            raise CtxError(f"No definition is called {name!r}. `%context rules` lists them.")
        return self.in_force[name]

    def earlier(self, name: str) -> r.Defined:
        """Return the version before the one in force, or the last if it has been withdrawn."""
        rules = self.session.view.rules
        now = rules.history(name)[-1:] or [self.named(name).version]
        if not (others := [x for x in rules.versions(name) if x.version != now[0]]):
            raise CtxError(f"{name} has no earlier version.")
        return others[-1]

    def is_behind(self, name: str, history: list[str]) -> bool:
        """Whether a recording knows every version that this session has had, and a later one."""
        ours, theirs = self.session.view.rules.history(name), iter(history)
        return ours[-1:] != history[-1:] and all(version in theirs for version in ours)

    def successor(self, recorded: r.Defined, history: list[str]) -> r.Defined | None:
        """Return the version that holds here in place of a recorded one."""
        now = self.in_force.get(recorded.name)
        is_other = now and now.version != recorded.version and self.is_approved(now)
        return now if is_other and not self.is_behind(recorded.name, history) else None

    def checked(self, draft: r.Defined) -> r.Defined:
        """Complete a proposal with what it builds on, or say why it cannot be put in force."""
        name, code = draft.name, draft.code.replace("\r\n", "\n").strip()
        if not code or MASK in self.session.mask(code, "typed"):
            raise CtxError("A definition needs code, with no credential in it.")
        draft = completed(replace(draft, code=code), self.in_force)
        names = () if formulas.is_function(code) else formulas.names_in(code, draft.language)
        if name in names and (old := self.in_force.get(name)):
            raise CtxError(f"{name} cannot build on itself. Write out what it was: {old.code}")
        for base in (self.in_force[x] for x in draft.builds_on if x in names):
            # A formula would apply it to the wrong table.
            ours, theirs = self.columns_of(draft.table), self.columns_of(base.table)
            if draft.language != "sql" and ours and not (ours >= theirs or ours <= theirs):
                raise CtxError(
                    f"{base.name} is about {base.table}. Call {base.name}({base.table}) in a whole "
                    f"`def {name}({draft.table}):`, or put a column of that name in backticks."
                )
        if name == draft.table or self.bindings.is_taken(name):
            raise CtxError(f"`{name}` is a variable or a built-in already. Choose another name.")
        is_new = draft.language != "sql" and not self.session.view.rules.versions(name)
        if is_new and name in self.columns_of(draft.table):
            raise CtxError(f"`{name}` is a column of {draft.table} already. Choose another name.")
        return draft

    def columns_of(self, variable: str) -> set[str]:
        table: Any = self.kernel.namespace.get(variable)
        return set(map(str, getattr(table, "columns", ()))) if effect.is_in_memory(table) else set()

    def effect_code(self, new: r.Defined, old: r.Defined | None, after: list[str]) -> str:
        """The code of `new` and `old` will run, so it must have been approved."""
        known, values, had = (
            self.lent | self.in_force,
            self.kernel.values(),
            self.columns_of(new.table),
        )

        def named(parts: list[r.Defined]) -> set[str]:
            return {column for each in parts for column in formulas.columns_in(source(each))}

        def applies(name: str) -> bool:
            """An exclusion may be unapproved or hidden, or name a column that is gone."""
            needs = named(
                [x for x in with_bases([name], known) if not formulas.is_function(x.code)]
            )
            return (
                name in self.kernel.namespace and not self.bindings.is_taken(name) and needs <= had
            )

        after = list(filter(applies, after))
        own = [new, *with_bases(new.builds_on, known)]
        earlier = [old, *with_bases(old.builds_on, known)] if old else []
        parts = [*own, *earlier, *with_bases(after, known)]
        is_whole = any(x.excludes for x in own[1:] + earlier[1:]) or any(
            x.language == "sql" or formulas.takes_whole(x.code, x.table) for x in parts
        )
        needed, hidden = [] if is_whole else sorted(named(parts) & had), self.session.masks.hidden
        return effect.code_for(new, old, values, hidden, needed, after, sorted(named(own) & had))

    def comparison(self, draft: r.Defined) -> tuple[r.Defined | None, list[str]]:
        """Return the version to compare a draft's effect with, and the exclusions to apply."""
        old = self.in_force.get(draft.name)
        return old if old and self.is_approved(old) else None, exclusions_for(draft, self.in_force)

    def approved(self, definition: r.Defined) -> r.Defined:
        if not self.is_approved(definition):
            raise CtxError(
                f"This code for {definition.name} comes from elsewhere, and you have not approved "
                f"it: {meaning(definition)}. See `%context rules`, or define it yourself."
            )
        return definition

    def adopt(self, definition: r.Defined, by_hand: bool) -> None:
        """Put a definition in force. Its code has been approved, or is the user's own."""
        # By its name alone, a kernel with no session open can tell that a cell needs it.
        for text in (self._approvable(definition), definition.name):
            signing.approve(text, self.workspace.project.root)
        with self.session.lock:
            view = self.session.view
            plain = (x for x in view.rules.in_force if not isinstance(x, r.Defined))
            entry = next(iter(view.rules.versions(definition.name)), None)
            entry_or_rule = entry or rule_reading.same_as(definition.text, plain)
            number = entry_or_rule.number if entry_or_rule else view.rules.next_number
            self.session.record(replace(definition, number=number, turn=view.turn, by_hand=by_hand))
            self.follow()

    def withdraw(self, name: str, by_hand: bool) -> None:
        self.lent.pop(name, None)
        number, turn = self.named(name).number, self.session.view.turn
        self.session.record(r.RuleWithdrawn(number, turn, by_hand))
        self.follow()

    def check_unneeded(self, name: str) -> None:
        self.named(name)
        if built := ", ".join(x.name for x in self.in_force.values() if name in x.builds_on):
            raise CtxError(f"{name} is part of {built}. Change or withdraw that first.")

    def is_approved(self, definition: r.Defined) -> bool:
        """A clone can bring a journal as well as a memory, so being on the list is not enough."""
        return signing.is_approved(self._approvable(definition), self.workspace.project.root)

    def follow(self) -> None:
        """Bring the kernel and the answers in step with the list, which a rewind also changes."""
        with self.session.lock:
            approved = {name: x for name, x in self.in_force.items() if self.is_approved(x)}
            self.bindings.follow(self.session, self.lent | approved)
            if self.in_force != self._followed:
                self._followed = self.in_force
                self.workspace.answers.review()

    def troubles(self) -> list[str]:
        """Say which definitions cannot be called, and why."""
        found, usable = [], self.in_force.keys() - self.bindings.failures.keys()
        for name, each in self.in_force.items():
            if self.bindings.is_taken(name):
                found.append(
                    f"A variable hides the definition {name}. `del {name}` brings it back."
                )
            elif failure := self.bindings.failures.get(name):
                found.append(f"The definition {name} cannot be used. {self.session.mask(failure)}")
            elif gone := ", ".join(x for x in each.builds_on if x not in usable):
                found.append(f"The definition {name} cannot be used, as {gone} is not defined.")
        return found

    def _approvable(self, definition: r.Defined) -> str:
        return approvable(replace(definition, text=self.session.mask(definition.text, "typed")))
