"""Gather all that the sidebar shows, as JSON. Looking opens no session and writes nothing."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ctx_kernel import markup
from ctx_kernel.context.sizes import Sizes
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.activity import Activity
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.frontend.sidebar.memories import Memories
from ctx_kernel.frontend.sidebar.stale_marks import StaleMarks
from ctx_kernel.kernel.variables import describe, visible
from ctx_kernel.notebook.ancestry import ancestor_of
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.service.loader import Loader
from ctx_kernel.settings import LOCAL

if TYPE_CHECKING:
    from ctx_kernel.session.session import Session
    from memdir import MemoryDir

_GIST_CHARS = 80
_MODEL_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
)


class Reader:
    def __init__(self, loader: Loader, activity: Activity) -> None:
        self._loader, self._activity, self._recorder = loader, activity, loader.recorder
        self.memories = Memories(self.memory_store)
        self._stored: Session | None = None  # the saved session that the next magic will open
        self._stored_cells = Notebook()
        self._sought_for = ""
        self.stale_marks = StaleMarks(loader)
        self._read_at: object = None
        self._from_session: Json = {}
        self._variables: dict[str, str] = {}

    @property
    def session(self) -> "Session | None":
        return self._loader.service.session if self._loader.service else self._stored

    def memory_store(self) -> "MemoryDir":
        from ctx_kernel.plugins.memory.store import store_for

        settings, session = self._loader.settings, self.session
        budget = session.view.profile.budget if session else settings.budget_tokens
        return store_for(self._loader.project, settings, budget)

    def read(self) -> Json:
        loader, magic = self._loader, self._activity.magic
        if not self._activity.user_is_working:
            self._seek_stored()
            self.memories.refresh(loader.project.memory, loader.folder)
            if not magic:
                self.stale_marks.refresh()
        self._read_session()
        service = loader.service
        out_of_date = service.workspace.answers.out_of_date if service else {}
        not_known = service.workspace.answers.not_known if service else {}
        return self._from_session | {
            "activity": magic and magic | {"cell": self._recorder.current.cell.id},
            "always": sorted(service.workspace.always) if service else [],
            "isShared": self._activity.is_shared,
            **self._budget(),
            **self._team_definitions(),
            "setup": self._setup(),
            "breaker": {"open": bool(service and service.agent.summaries_have_stopped)},
            "unrecorded": self._unrecorded(),
            "outOfDate": {self._notebook.id_of(key): why for key, why in out_of_date.items()},
            "notKnown": {self._notebook.id_of(key): why for key, why in not_known.items()},
            **self.stale_marks.state,
            "memory": self.memories.state,
            "variables": self._variables,
        }

    def read_variables(self) -> None:
        """Call this only on the kernel's own thread, since the namespace is the user's."""
        private = {name for run in self._recorder.pending_runs for name in run.bound}
        if service := self._loader.service:
            private |= service.session.masks.private_names
        values = visible(self._loader.shell).items()
        self._variables = {
            name: "private" if name in private else describe(x) for name, x in values
        }

    @property
    def _notebook(self) -> Notebook:
        return self._loader.service.notebook if self._loader.service else self._stored_cells

    def _budget(self) -> Json:
        """Show a changed budget in the meter at once, though it holds only from the next prompt."""
        if not ((service := self._loader.service) and "meter" in self._from_session):
            return {}
        budget = min(service.session.view.profile.window, service.settings.budget_tokens)
        sizes = {"budget": budget, "threshold": Sizes(budget).threshold}
        return {"meter": self._from_session["meter"] | sizes}

    def _team_definitions(self) -> Json:
        if not (service := self._loader.service):
            return {}
        from ctx_kernel.context.definitions import source

        waiting = [
            {
                "name": x.name,
                "text": markup.visible(x.text),
                "code": markup.visible(source(x)),
                "version": x.version,
            }
            for x in service.sharing.waiting
        ]
        return {"team": {"waiting": waiting, "remarks": service.sharing.remarks}}

    def _setup(self) -> Json:
        settings, session = self._loader.settings, self.session
        was_reached = bool(
            session and session.view.turn and session.view.kernel_id == session.kernel_id
        )
        is_set = settings.model == LOCAL or settings.provider != "anthropic"
        is_set |= any(os.environ.get(name) for name in _MODEL_VARIABLES)
        return {"model": settings.model, "hasModel": is_set or was_reached}

    def _unrecorded(self) -> Json:
        """Describe, by the page's ids, the private cells and those that are yet to be recorded."""
        recorder, notebook = self._recorder, self._notebook
        ran = {run.cell.id: run.cell for run in recorder.pending_runs}
        private = {cell.id for cell in [*recorder.page, *ran.values()] if cell.is_private}
        private.update(map(notebook.id_of, notebook.private_keys))
        lines = {cell.id: cell.source.strip().partition("\n")[0] for cell in recorder.waiting}
        return {
            id: {"state": "waiting", "gist": line[:_GIST_CHARS]} for id, line in lines.items() if id
        } | {id: {"state": "private", "gist": "A private cell"} for id in private if id}

    def _read_session(self) -> None:
        if not (session := self.session):
            return
        from ctx_kernel.frontend.sidebar import conversation, outputs

        service, notebook = self._loader.service, self._notebook
        with session.lock:
            now = (session.view, session.view.position, notebook.revision)
            if now == self._read_at:
                return
            state = conversation.state(session) | outputs.state(session)
            for output in state["outputs"].values():
                output["cell"] = notebook.id_of(output["cell"])
            turns = session.view.turn_of_cell.items()
            state["turns"] = {notebook.id_of(cell): turn for cell, turn in turns}
            state["tasks"] = conversation.tasks(session, service.tasks if service else None)
            self._from_session, self._read_at = state, now

    def _seek_stored(self) -> None:
        """Read the saved session after a restart, without claiming it, so that it stays free."""
        path, cells = self._recorder.page_path, self._recorder.page
        if self.session or path == self._sought_for:
            return
        self._sought_for = path
        if ancestor := ancestor_of(self._loader.project, Path(path), cells):
            from ctx_kernel.context.tokens import Meter
            from ctx_kernel.session.session import Session

            try:
                stored = Session(ancestor.folder, "", Meter(), lambda error: None)
            except CtxError as error:
                self._from_session = {"trouble": str(error)}
                return
            self._stored_cells = Notebook(ancestor.folder.cells(stored.records))
            self._stored_cells.take_page(cells)
            self._stored = stored
