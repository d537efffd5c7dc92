"""What a page may ask for. These run on the kernel's own thread, so only between cells."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import memdir
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.channel import VERSION, Json
from ctx_kernel.frontend.sidebar.users import ButtonUser
from ctx_kernel.notebook.cells import PRIVATE_TAG, Cell

if TYPE_CHECKING:
    from ctx_kernel.frontend.sidebar.bridge import Bridge
    from ctx_kernel.service.workspace import Workspace

_PAGE_CHARS = 100_000  # a browser struggles with much more


def answer(bridge: "Bridge", request: Json) -> Json:
    reply = {"to": request.get("request")}
    try:
        if request.get("version") != VERSION:
            raise CtxError(
                "The sidebar and this kernel come from different releases of ctx-kernel. "
                "Install the same one in both environments."
            )
        return reply | {"result": _ACTIONS[request["action"]](bridge, **request["arguments"])}
    except KeyboardInterrupt:
        return reply | {"error": "Interrupted. The conversation is kept."}
    except (CtxError, memdir.MemoryDirError, OSError) as error:
        return reply | {"error": str(error)}
    except Exception as error:  # the page would otherwise wait for ever
        return reply | {"error": f"ctx-kernel failed: {error!r}"}
    finally:
        bridge.activity = {}
        bridge.watcher.hurry()


def _join(bridge: "Bridge", path: str, cells: list[str]) -> None:
    known = Path(os.environ.get("JPY_SESSION_NAME", ""))
    if not known.is_file():  # else it stays with its first notebook, if two share this kernel
        _tell_path(path)
    if (notebook := Path(path).expanduser()).is_file():
        bridge.watcher.reader.follow(notebook.resolve(), set(cells))
    if not bridge.magics.workspace:
        with suppress(CtxError):  # the first magic reports a bad setting
            bridge.magics.settings.refresh(bridge.watcher.reader.project.settings_file)
    bridge.watcher.greet(again=True)


def _rename(bridge: "Bridge", path: str, cells: list[str]) -> None:
    if _tell_path(path):
        bridge.watcher.reader.follow(Path(path).expanduser().resolve(), set(cells))
        if bridge.magics.workspace:
            _caught_up(bridge)  # so that the session bears the new name, should the kernel die


def _tell_path(path: str) -> bool:
    """Jupyter set this variable when it started the kernel, and never corrects it."""
    notebook = Path(path).expanduser()
    if is_here := notebook.is_file():  # a kernel on another machine has no such file
        os.environ["JPY_SESSION_NAME"] = str(notebook)
    return is_here


def _keep_private(bridge: "Bridge", private: dict[str, str], erase: bool) -> str:
    """Given each cell's source by its id. What is not erased now goes at the next magic."""
    for id, source in private.items():
        bridge.recorder.private.setdefault(id, (Cell(source, id, id, [PRIVATE_TAG]), set()))
    return _caught_up(bridge)[1].told if erase and bridge.watcher.reader.session else ""


def _caught_up(bridge: "Bridge") -> tuple["Workspace", ButtonUser]:
    """As at the start of every magic."""
    workspace, user = bridge.magics.open_workspace(), ButtonUser(bridge.shell, bridge.report)
    user.show_status("Working…")
    workspace.catch_up(user)
    return workspace, user


def _context(bridge: "Bridge", line: str) -> str:
    from ctx_kernel.frontend.commands import context

    workspace, user = _caught_up(bridge)
    context.run(workspace, user, line)
    return user.told


def _compact(bridge: "Bridge", undo: bool) -> str:
    from ctx_kernel.frontend.commands import compact

    workspace, user = _caught_up(bridge)
    compact.take_rung(workspace, user, "--undo" * undo)
    return user.told


def _pin(bridge: "Bridge", pinned: bool, run: str = "", cell: str = "") -> str:
    if not run:  # it has no id until it is in the journal
        workspace, _ = _caught_up(bridge)
        run = workspace.session.view.latest_run.get(cell, "")
    return _context(bridge, f"{'pin' if pinned else 'unpin'} {run}")


def _task(bridge: "Bridge", verb: str, id: str) -> str:
    return _context(bridge, f"tasks {verb} {id}")


def _read(bridge: "Bridge", run: str, offset: int) -> Json:
    from ctx_kernel.agent import history

    if not (session := bridge.watcher.reader.session):
        raise CtxError(f"{run} is not in this kernel's session.")
    page = history.read(session, run, offset, _PAGE_CHARS)
    files = [] if offset else [image["file"] for image in session.view.runs[page.id].images]
    return {
        "text": page.text,
        "next": offset + len(page.text),
        "length": page.length,
        "images": list(filter(None, map(session.store.image_base64, files))),
    }


def _steps(bridge: "Bridge", cell: str) -> list[str]:
    workspace, _ = _caught_up(bridge)
    return workspace.replay.code_of(cell)


def _memories(bridge: "Bridge") -> "memdir.MemoryDir":
    return bridge.watcher.reader.memory_store()


def _search(bridge: "Bridge", query: str) -> list[str]:
    return [memory.file for memory in _memories(bridge).search(query, limit=20)]


def _remember(bridge: "Bridge", text: str, private: bool) -> str:
    written = _memories(bridge).add(text, private=private)
    done = "Remembered" if written.change.edits else "Already remembered"
    return "\n".join([f"{done}: {written.memory.name}", *written.change.warnings])


def _share(bridge: "Bridge", file: str) -> str:
    written = _memories(bridge).share(file)
    return "\n".join([f"Shared: {written.memory.name}", *written.change.warnings])


def _forget(bridge: "Bridge", file: str) -> str:
    return f"Forgot: {_memories(bridge).forget(file).memory.name}"


_ACTIONS: dict[str, Callable[..., Any]] = {
    "join": _join,
    "rename": _rename,
    "keepPrivate": _keep_private,
    "compact": _compact,
    "pin": _pin,
    "read": _read,
    "steps": _steps,
    "task": _task,
    "search": _search,
    "remember": _remember,
    "share": _share,
    "forget": _forget,
}
