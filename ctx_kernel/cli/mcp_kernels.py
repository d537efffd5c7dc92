"""Choose the kernel that a call is for, and pass the call on to it."""

import threading
import uuid
from multiprocessing import AuthenticationError
from pathlib import Path

from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.outside import tools
from ctx_kernel.outside.addresses import Address, receive, send, shared_kernels

_SENDER = uuid.uuid4().hex
_POLL_SECONDS = 0.1
_HOW = "run `%context share` in it, or tick “Share with my own agent” in the Agent sidebar"


class Chooser:
    """Never guesses: a call goes to the notebook it names, the one in use, or the only one."""

    def __init__(self) -> None:
        self.visited: dict[str, Address] = {}  # by secret
        self._last: Address | None = None
        self._is_in_turn = False

    def choose(self, tool: str, name: str) -> Address:
        shared, last = shared_kernels(), self._last
        # A notebook may be renamed, so a kernel is known by its secret.
        same = [x for x in shared if last and x.secret == last.secret]
        if name:
            found = [x for x in shared if _goes_by(x, name)]
        else:
            found = same if self._is_in_turn and tool != tools.BEGIN else shared
        if last and not same and tool != tools.BEGIN and (not name or _goes_by(last, name)):
            raise CtxError(f"Nothing ran. {lost(last)} {_choices(shared)}")
        if len(found) != 1:
            problem = f"{name} does not name one shared notebook. " * bool(name and shared)
            raise CtxError(f"Nothing ran. {problem}{_choices(found or shared)}")
        if tool not in tools.READERS or not self._is_in_turn:
            self._last, self._is_in_turn = found[0], tool not in (tools.CONCLUDE, *tools.READERS)
        self.visited[found[0].secret] = found[0]
        return found[0]


class Relay:
    """One call on its way through a kernel. It outlasts the client's request for it."""

    def __init__(self, kernel: Address, agent: str, tool: str, given: Block) -> None:
        self.kernel, self.tool, self.given = kernel, tool, given
        self.progress = "Waiting for the kernel"
        self.result: Block | None = None
        self.is_cancelled = False
        self.thread = threading.Thread(target=self._follow, args=[agent], daemon=True)
        self.thread.start()

    def cancel(self) -> None:
        self.is_cancelled = True

    def _follow(self, agent: str) -> None:
        try:
            self.result = self._exchange(agent)
        except (OSError, EOFError, AuthenticationError):
            problem = f"The call has no result, and may have run in part. {lost(self.kernel)}"
            self.result = {"content": text_blocks(problem), "isError": True}

    def _exchange(self, agent: str) -> Block:
        with self.kernel.connect() as connection:
            send(connection, sender=_SENDER, agent=agent, tool=self.tool, given=self.given)
            has_cancelled = False
            while True:
                if connection.poll(_POLL_SECONDS):
                    if "progress" not in (message := receive(connection)):
                        return message
                    self.progress = message["progress"]
                elif not self.kernel.is_alive and not connection.poll(_POLL_SECONDS):
                    raise EOFError  # A process that it forked may hold the socket open.
                elif self.is_cancelled and not has_cancelled:
                    send(connection, cancel=True)
                    has_cancelled = True


def lost(kernel: Address) -> str:
    return (
        f"The kernel of {kernel.notebook} has been restarted or shut down, or the user has stopped "
        "sharing it. After a restart its variables are gone. Once it is shared again, call begin."
    )


def _choices(shared: list[Address]) -> str:
    if not shared:
        return f"No notebook is shared. Ask the user to open theirs and {_HOW}."
    names = "".join(f"\n- {each.notebook}" for each in shared)
    return f"Give one of these as `notebook`. If the user has not said which, ask them.{names}"


def _goes_by(kernel: Address, name: str) -> bool:
    """Any end of its path will do, in any letter case, with or without `.ipynb`."""
    path, wanted = (
        Path(x.casefold().removesuffix(".ipynb")).parts for x in (kernel.notebook, name)
    )
    return bool(wanted) and path[-len(wanted) :] == wanted
