"""Where a task is done: its kernel and folder, and the variables that go there and back."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Delegated
from ctx_kernel.plugins.files import paths
from ctx_kernel.plugins.subagents.kernels.child import KernelLost, SubagentKernel
from ctx_kernel.plugins.subagents.kernels.host import NotebookHost
from ctx_kernel.plugins.subagents.worktree import Worktree, repository_of
from ctx_kernel.settings import CtxKernel
from ctx_kernel.workspace.tools.registry import ToolContext


def shares_kernel(task: Delegated) -> bool:
    return not (task.background or task.isolation)


def check(context: ToolContext, task: Delegated) -> None:
    """Refuse what cannot work, before anyone is asked to approve it."""
    live = context.kernel.variables()
    if missing := [name for name in task.variables if name not in live]:
        raise CtxError(f"The kernel has no variable {', '.join(missing)} to copy in.")
    if odd := [name for name in task.bring_back if not name.isidentifier()]:
        raise CtxError(f"{odd[0]!r} cannot be brought back: give the plain name of a variable.")
    if task.isolation == "remote":
        _server(context.settings)
        return
    if not (folder := _folder(context, task)).is_dir():
        raise CtxError(f"There is no folder {folder} to work in.")
    if task.isolation and not folder.is_relative_to(root := repository_of(context.project.root)):
        raise CtxError(f"A worktree holds only {root}. Give a cwd inside it, not {folder}.")


def described(context: ToolContext, task: Delegated) -> str:
    if task.isolation == "remote":
        place = f"a kernel on {_server(context.settings)['url']}"
        return f"{place}, in {task.cwd}" if task.cwd else place
    own = "a kernel of its own, in a git worktree" if task.isolation else "a kernel of its own"
    place = "this kernel" if shares_kernel(task) else own
    return f"{place}, in {_folder(context, task)}" if task.cwd else place


def _server(settings: CtxKernel) -> dict[str, str]:
    """Return the server's url, token and kernel. `remote_url` may hold a page and a token too."""
    given = settings.remote_url or os.environ.get("JUPYTER_GATEWAY_URL", "")
    try:
        address = urlsplit(given.strip())
    except ValueError as error:
        raise CtxError(f"remote_url is not an address: {error}.") from None
    if address.scheme not in ("http", "https") or not address.hostname or address.username:
        raise CtxError(
            "A remote agent needs a Jupyter server or gateway. Set %config "
            'CtxKernel.remote_url = "https://HOST:PORT", and put its token in '
            "JUPYTER_GATEWAY_AUTH_TOKEN."
        )
    if not importlib.util.find_spec("jupyter_server"):
        raise CtxError("A remote agent needs Jupyter's gateway client: install jupyter-server.")
    path = address.path.rstrip("/").removesuffix("/lab").removesuffix("/tree")
    return {
        "url": f"{address.scheme}://{address.netloc}{path}",
        "token": parse_qs(address.query).get("token", [""])[0],
        "kernel": settings.remote_kernel,
    }


def _folder(context: ToolContext, task: Delegated) -> Path:
    return paths.located(context, task.cwd) if task.cwd else context.cwd


class Environment:
    """A task's kernel and folder. Only `occupied`, `collect` and `close` may run off-thread."""

    def __init__(
        self, context: ToolContext, host: NotebookHost, task: Delegated, worktree: Worktree
    ) -> None:
        self._context, self._host, self._task, self._worktree = context, host, task, worktree
        self._remote = task.isolation == "remote"
        self._folder = context.cwd if self._remote else _folder(context, task)
        self._server = _server(context.settings) if self._remote else None
        self._kernel: SubagentKernel | None = None
        going, returning = ([], []) if shares_kernel(task) else (task.variables, task.bring_back)
        # The variables are copied now, since the user may change them while the task waits.
        self._to_copy_in = {name: host.pack(name, self._remote) for name in going}
        self._bound_at_launch = {name: host.binding(name) for name in returning}
        self._collected: dict[str, bytes] = {}
        self.remarks: list[str] = []

    @contextmanager
    def occupied(self) -> Iterator[ToolContext]:
        context, folder = self._context, self._folder
        with ExitStack() as leaving:
            if shares_kernel(self._task):
                if self._task.cwd:
                    leaving.enter_context(chdir(folder))
                yield context
                return
            if self._task.isolation == "worktree":
                self._worktree.create()
                root, folder = map(self._worktree.counterpart, (context.project.root, folder))
                context = replace(context, project=Project(root))
            self._kernel = kernel = self._host.new_kernel(self._server or folder)
            leaving.callback(kernel.close)
            if context.cancelled.is_set():
                raise KeyboardInterrupt
            kernel.start(self._task.cwd if self._remote else "")
            self._copy_in(kernel)
            yield replace(context, kernel=kernel, folder=folder)

    def briefing(self) -> str:
        """Tell the sub-agent where it works and which variables it must leave defined."""
        task, root = self._task, self._context.project.root
        if shares_kernel(task):
            lines = ["You share the user's kernel."]
        else:
            lines = ["This kernel is your own, not the user's, and it ends with your report."]
        if task.isolation == "worktree":
            lines.append(
                f"You work in {self._worktree.path}, a git worktree of the project's last commit; "
                "the user will review the diff. Their uncommitted changes are not in your copy. "
                f"Nor is what git ignores, such as data: read that from the original root, {root}, "
                "and change nothing there."
            )
        if self._remote:
            lines.append(
                "It runs on a remote server, whose files only the python tool reaches. Any other "
                "tool acts on the user's machine. Only plain data, arrays and tables can go back."
            )
        if task.bring_back:
            lines.append(
                f"Leave these variables defined, for the user: {', '.join(task.bring_back)}."
            )
        return " ".join(lines)

    def collect(self) -> None:
        """Fetch the variables that are to be brought back, before the task's kernel closes."""
        for name in self._bound_at_launch:
            assert self._kernel
            try:
                self._collected[name] = self._kernel.take(name)
            except (CtxError, OSError) as error:
                self.remarks.append(f"{name} did not come back. {error}")

    @property
    def has_kernel(self) -> bool:
        return self._kernel is not None

    @property
    def waiting(self) -> list[str]:
        return list(self._collected)

    def bring_back(self) -> None:
        """Assign the collected variables, under a new name where the user has rebound the old."""
        for name in self.waiting:
            target = name
            if self._host.binding(name) is not self._bound_at_launch[name]:
                target = f"{name}_{self._task.id.replace('-', '_')}"
            try:
                self._host.unpack(target, self._collected.pop(name), self._remote, self._task)
            except CtxError as error:
                self.remarks.append(f"{name} did not come back. {error}")
            else:
                renamed = "" if target == name else f" as {target}, since {name} has been rebound"
                self.remarks.append(f"Brought back {name}{renamed}.")
        self._to_copy_in, self._bound_at_launch = {}, {}

    def close(self) -> None:
        if self._kernel:
            self._kernel.close()

    def _copy_in(self, kernel: SubagentKernel) -> None:
        for name in list(self._to_copy_in):
            try:
                kernel.put(name, self._to_copy_in.pop(name))
            except KernelLost:
                raise
            except (CtxError, OSError) as error:
                raise CtxError(f"{name} could not be copied in. {error}") from None
