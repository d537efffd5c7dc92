"""What a page may ask for. These run on the kernel's own thread, so only between cells."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import memdir
from ctx_kernel import markup
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.activity import Activity
from ctx_kernel.frontend.sidebar.channel import VERSION, Json
from ctx_kernel.frontend.sidebar.users import ButtonUser
from ctx_kernel.frontend.sidebar.watcher import Watcher
from ctx_kernel.frontend.sidebar.wording import with_buttons
from ctx_kernel.notebook.cells import cells_on_page
from ctx_kernel.service.loader import Loader
from memdir.text import one_line, shorten

if TYPE_CHECKING:
    from ctx_kernel.service.service import Service

_PAGE_CHARS = 100_000  # a browser struggles with much more
_QUOTED_CHARS = 100


class Switch(Protocol):
    """Opens the kernel to outside agents, and closes it. Each returns a line for the user."""

    def share(self) -> str: ...

    def unshare(self) -> str: ...


class Actions:
    """Answers one request from a page."""

    def __init__(
        self, loader: Loader, activity: Activity, watcher: Watcher, switch: Switch
    ) -> None:
        self._switch = switch
        self._loader, self._activity, self._watcher = loader, activity, watcher
        self._user = ButtonUser(loader.shell, activity.report)
        self._has_shown_status = False
        self._undo: Json | None = None  # the request that would take this one back

    def answer(self, request: Json) -> Json:
        reply, was_doing = {"to": request.get("request")}, self._activity.magic
        try:
            if request.get("version") != VERSION:
                raise CtxError(
                    "The sidebar and this kernel come from different releases of ctx-kernel. "
                    "Install the same one in both environments."
                )
            result = _ACTIONS[request["action"]](self, **request["arguments"])
            told = with_buttons(result) if isinstance(result, str) else result
            return reply | {"result": told, "undo": self._undo}
        except KeyboardInterrupt:
            return reply | {"error": "Interrupted. The conversation is kept."}
        except (CtxError, memdir.MemoryDirError, OSError) as error:
            return reply | {"error": with_buttons(str(error))}
        except Exception as error:  # the page would otherwise wait for ever
            return reply | {"error": f"ctx-kernel failed: {error!r}"}
        finally:
            if self._has_shown_status:
                self._activity.magic = was_doing
                self._watcher.reader.read_variables()  # a task may have brought some back
            self._watcher.hurry()

    def join(self, path: str, cells: list[Json]) -> None:
        loader = self._loader
        own = Path(loader.recorder.page_path or os.environ.get("JPY_SESSION_NAME", ""))
        # If two notebooks share this kernel, it stays with the first.
        self._take_path(str(own) if own.is_file() else path)
        self.cells(cells)
        if not loader.service:
            with suppress(CtxError):  # the first magic reports a bad setting
                loader.settings.refresh(loader.project.settings_file)
        self._watcher.greet(again=True)

    def rename(self, path: str, cells: list[Json]) -> None:
        self._take_path(path)
        self.cells(cells)
        if self._loader.service:
            self._ready()  # so that the session bears the new name, should the kernel die

    def cells(self, cells: list[Json]) -> None:
        self._loader.recorder.show_page(cells_on_page(cells))

    def warm_up(self) -> None:
        self._loader.warm_up()

    def keep_private(self, cells: list[Json]) -> str:
        self.cells(cells)
        if self._watcher.reader.session:
            self._ready()
        return self._user.told

    def compact(self, undo: bool) -> str:
        from ctx_kernel.agent.compaction import Compaction, compact

        compact(Compaction("undo" if undo else "best"), self._ready().agent, self._user)
        return self._user.told

    def pin(self, pinned: bool, run: str = "", cell: str = "") -> str:
        from ctx_kernel.workspace import pins

        service = self._ready()  # a cell's output has no id until it is in the journal
        run = run or service.session.view.latest_run.get(service.notebook.key_of(cell), "")
        self._user.tell((pins.pin if pinned else pins.unpin)(service.session, run))
        return self._user.told

    def add_rule(self, text: str) -> str:
        from ctx_kernel.session import rules

        self._user.tell(rules.add(self._ready().session, text))
        return self._user.told

    def drop_rule(self, number: int) -> str:
        from ctx_kernel.session import rules

        session = self._ready().session
        held = session.view.rules.in_force
        names = {x.number: x.name for x in session.view.rules.definitions.values()}
        if number in names:
            self.definition("drop", names[number])
        else:
            self._user.tell(rules.drop(session, number))
        if gone := [rule for rule in held if rule not in session.view.rules.in_force]:
            self._user.tell(f"“{shorten(one_line(gone[0].text), _QUOTED_CHARS)}”")
            numbers = [rule.number for rule in gone]
            self._undo = {"action": "restoreRules", "arguments": {"numbers": numbers}}
        return self._user.told

    def restore_rules(self, numbers: list[int]) -> str:
        from ctx_kernel.session import rules

        self._user.tell(rules.bring_back((service := self._ready()).session, numbers))
        service.definitions.follow()
        return self._user.told

    def definition(self, verb: str, name: str) -> str:
        from ctx_kernel.plugins.definitions import by_hand

        service = self._ready()
        self._user.tell(by_hand.verbs(service.definitions, service.sharing)[verb](name))
        return self._user.told

    def correct_definition(self, name: str, text: str, code: str) -> str:
        from ctx_kernel.plugins.definitions import by_hand

        self._user.tell(by_hand.correct(self._ready().definitions, name, text, code))
        return self._user.told

    def approve_definition(self, name: str, version: str) -> None:
        self._ready().sharing.approve({name: version})

    def task(self, verb: str, id: str) -> str:
        service = self._ready()
        self._user.tell(service.act_on_tasks(self._user, verb, id))
        if verb != "wait" and service.tasks.can_unresolve(id):
            self._undo = {"action": "unresolve", "arguments": {"id": id}}
        return self._user.told

    def unresolve(self, id: str) -> str:
        service = self._ready()
        service.tasks.unresolve(service.session, id)
        return f"The changes of {id} are waiting again."

    def label(self, cell: str) -> Json:
        """Name a cell for a prompt. Its count will not do, since two cells may show the same."""
        from ctx_kernel.notebook.outline import labels_for

        notebook = self._ready().notebook
        labels = labels_for([each.key for each in notebook.as_shown()])
        if not (label := labels.get(notebook.key_of(cell))):
            raise CtxError("That cell is no longer in the notebook.")
        return {"name": label}

    def read(self, run: str, offset: int) -> Json:
        from ctx_kernel.session import history

        if not (session := self._watcher.reader.session):
            raise CtxError(f"{run} is not in this kernel's session.")
        page = history.read(session, run, offset, _PAGE_CHARS)
        files = [] if offset else [image["file"] for image in session.view.runs[page.id].images]
        return {
            "text": page.text,
            "next": offset + len(page.text),
            "length": page.length,
            "images": list(filter(None, map(session.store.image_base64, files))),
        }

    def report(self, id: str) -> Json:
        from ctx_kernel.plugins.subagents import report, task_log

        if not (session := self._watcher.reader.session):
            raise CtxError(f"{id} is not in this kernel's session.")
        text = report.answer(task_log.task_named(session, id), session.of_task(id))
        return {"html": markup.prose(text or "It left no report.")["text/html"]}

    def steps(self, cell: str) -> list[Json]:
        from ctx_kernel.replay.as_cells import cells_of

        workspace = self._ready().workspace
        return [x._asdict() for x in cells_of(workspace.answers, workspace.notebook.key_of(cell))]

    def cancel(self, id: str) -> None:
        if service := self._loader.service:
            service.tasks.cancel(service.session, id)

    def revoke(self) -> str:
        if service := self._loader.service:
            service.workspace.always.clear()
        return "Each step asks again."

    def share_kernel(self) -> None:
        self._ready()
        self._switch.share()

    def unshare_kernel(self) -> None:
        self._switch.unshare()

    def stale(self) -> list[str]:
        if not self._loader.service:  # A notebook that has asked nothing gets no session.
            return self._watcher.reader.stale_marks.cells_to_rerun()
        service = self._ready()
        return list(map(service.notebook.id_of, service.replays.cells_to_rerun()))

    def ask_anew(self, cell: str) -> bool:
        service = self._ready()
        service.replays.ask_anew(service.notebook.key_of(cell))
        return True

    def refresh(self) -> bool:
        self._ready().replays.refresh()
        return True

    def findings(self, query: str, limit: int) -> list[Json]:
        from ctx_kernel.plugins.findings.search import Findings

        loader, store = self._loader, self._watcher.reader.memory_store()
        findings = Findings(store, loader.service.workspace.answers if loader.service else None)
        return [
            vars(x) | {"path": os.path.relpath(store.path.parent / x.notebook, loader.folder)}
            for x in findings.search(query, limit)
        ]

    @staticmethod
    def on_memory(method: str) -> Callable[..., Any]:
        def act(self: "Actions", **arguments: Any) -> Any:
            from ctx_kernel.frontend.sidebar.memory_actions import MemoryActions

            tab = MemoryActions(self._watcher.reader.memory_store(), self._loader.folder)
            result = getattr(tab, method)(**arguments)
            if tab.changes and method != "restore":
                self._undo = {"action": "restore", "arguments": {"change": tab.changes[-1].key}}
            return result

        return act

    def _ready(self) -> "Service":
        self._has_shown_status = True
        if not self._activity.magic:  # during a turn, its own report stands
            self._user.show_status("Working…")
        return self._loader.ready(self._user)

    def _take_path(self, path: str) -> None:
        if (notebook := Path(path).expanduser()).is_file():  # a kernel elsewhere has no such file
            self._loader.recorder.page_path = str(notebook.resolve())


_ACTIONS: dict[str, Callable[..., Any]] = {
    "join": Actions.join,
    "rename": Actions.rename,
    "cells": Actions.cells,
    "warmUp": Actions.warm_up,
    "keepPrivate": Actions.keep_private,
    "compact": Actions.compact,
    "pin": Actions.pin,
    "addRule": Actions.add_rule,
    "dropRule": Actions.drop_rule,
    "restoreRules": Actions.restore_rules,
    "definition": Actions.definition,
    "correctDefinition": Actions.correct_definition,
    "approveDefinition": Actions.approve_definition,
    "read": Actions.read,
    "steps": Actions.steps,
    "stale": Actions.stale,
    "askAnew": Actions.ask_anew,
    "refresh": Actions.refresh,
    "report": Actions.report,
    "cancel": Actions.cancel,
    "revoke": Actions.revoke,
    "shareKernel": Actions.share_kernel,
    "unshareKernel": Actions.unshare_kernel,
    "task": Actions.task,
    "unresolve": Actions.unresolve,
    "label": Actions.label,
    "findings": Actions.findings,
    "search": Actions.on_memory("search"),
    "remember": Actions.on_memory("remember"),
    "revise": Actions.on_memory("revise"),
    "confirm": Actions.on_memory("confirm"),
    "reconcile": Actions.on_memory("reconcile"),
    "share": Actions.on_memory("share"),
    "forget": Actions.on_memory("forget"),
    "restore": Actions.on_memory("restore"),
    "saveIndex": Actions.on_memory("save_index"),
}
