"""Withhold what open cells show of private values, until the user lets it be sent.

Such a run is stored with a placeholder for its output, so no tool, pin or note can reach that. The
real output waits outside the session, and takes the placeholder's place once it is allowed.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ctx_kernel.journal import records as r
from ctx_kernel.journal.bundles import Output
from ctx_kernel.privacy import wording
from ctx_kernel.python.derivation import may_show_any_variable
from ctx_kernel.recordings import results
from ctx_kernel.session.masks import placeholder
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User, choose

Outputs = Callable[[], Iterable[Output]]  # They may be long, so they are read anew each time.


class PrivateOutputs:
    def __init__(self, session: Session, settings: CtxKernel) -> None:
        self._settings = settings
        self._always: int | None = None  # how often `approval` had been set when the user said so
        self.remarks: list[str] = []  # for the user
        self.follow(session)

    def follow(self, session: Session) -> None:
        self._session = session
        self._waiting: dict[str, tuple[str, Outputs]] = {}  # a source and its outputs, by run
        self._told: set[str] = set()  # the runs that the user knows to be withheld

    def record(
        self,
        origin: r.Origin,
        cell: str,
        source: str,
        outputs: Outputs,
        shows: list[str],
        part: str = "",
    ) -> None:
        """Record a run of an open cell. `shows` names what is private among the things it read."""
        session = self._session
        if not (shows and any(outputs())) or may_show_any_variable(source):
            session.record_run(origin, cell, source, outputs(), part)
            return
        if self.is_allowed:
            run = session.record_run(origin, cell, source, outputs(), part, shows=shows)
            self.remarks += [wording.printed(run)] * (self._settings.approval == "auto")
            return
        found = results.of_outputs(outputs(), session.mask)
        allowed = (x for x in session.view.runs.values() if x.shows and not x.withheld)
        is_new = all(x.output_digest != found[0].exact for x in allowed)
        kept = placeholder(outputs()) if is_new else outputs()
        run = session.record_run(origin, cell, source, kept, part, shows=shows, withheld=is_new)
        if is_new:
            self._waiting[run.id] = source, outputs
            session.withheld_digests[run.id] = [(x.exact, x.text) for x in found]

    def confirm(self, user: User, counts: dict[str, int]) -> list[str]:
        """Ask once about the outputs that wait. Return the runs whose outputs may now be sent.

        `counts` has each cell's number, as in `In[7]`.
        """
        session, withheld = self._session, self._withheld()
        runs = [x for x in withheld if x.id in self._waiting]
        self._waiting = waiting = {x.id: self._waiting[x.id] for x in runs}
        # These outputs were erased, or went with an earlier kernel, before anyone was asked.
        unasked = set(session.view.unshown) - waiting.keys() - self._told
        if lost := [x for x in withheld if x.id in unasked]:
            user.tell(wording.left_out(lost, counts))
            self._told |= unasked
        if not (runs and self._may_send(user, runs, counts)):
            return []
        with session.lock:  # A cell may have been made private while the question stood.
            allowed = [x.id for x in self._withheld() if x.id in waiting]
            session.replace_outputs(
                (replace(session.view.runs[x], withheld=False), waiting[x][0], waiting[x][1]())
                for x in allowed
            )
        waiting.clear()
        return allowed

    @property
    def is_allowed(self) -> bool:
        """As for steps, setting `approval` ends an "always"."""
        settings = self._settings
        return settings.approval == "auto" or self._always == settings.times_approval_set

    def _withheld(self) -> list[r.Ran]:
        view = self._session.view
        runs = (x for x in list(view.runs.values()) if x.withheld and not x.erased)
        return [x for x in runs if x.id not in view.outdated]

    def _may_send(self, user: User, runs: list[r.Ran], counts: dict[str, int]) -> bool:
        if self.is_allowed:
            for run in runs:
                user.tell(wording.printed(run))
            return True
        if not user.can_answer:
            if new := [x for x in runs if x.id not in self._told]:
                user.tell(wording.nobody_to_allow(new, counts))
            self._told.update(x.id for x in new)
            return False
        answer = choose(user, wording.question(runs, counts)).option
        if answer == "always":
            self._always = self._settings.times_approval_set
        elif answer != "yes":
            self._waiting.clear()
            self._told.update(x.id for x in runs)
            user.note(wording.left_out(runs, counts))
        return answer in ("yes", "always")
