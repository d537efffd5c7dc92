"""Serve outside agents' calls on the kernel's own thread, between the user's cells."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.folding import Transcript
from ctx_kernel.frontend.sharing.listener import CallListener, OutsideCall
from ctx_kernel.frontend.sharing.turn_cell import Request, TurnCell
from ctx_kernel.frontend.sidebar.activity import Activity
from ctx_kernel.frontend.sidebar.channel import Channel
from ctx_kernel.frontend.sidebar.users import ButtonUser
from ctx_kernel.journal.records import Block
from ctx_kernel.kernel.recorder import CellRun
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outside import tools
from ctx_kernel.outside.briefing import Visitor
from ctx_kernel.outside.turn import OutsideTurn, read, source_for
from ctx_kernel.service.loader import Loader
from ctx_kernel.service.service import Service
from ctx_kernel.settings import LOCAL
from ctx_kernel.workspace.tools.registry import Outcome

_RETRY_SECONDS = 0.1
_UNSTATED = "Work in this notebook."  # the question of an agent that has not called `begin`
_END_A_TURN = ("agent", "compact", "rewind", "context forget", "context new")
_SHARED = (
    "Agents that have `ctx-kernel mcp` can now work in this notebook. They see what our own agent "
    "sees, and you approve their steps here. What they have seen cannot be erased from their "
    "context, and one with a shell can read the notebook's file, private cells included. "
    "`%context share off` or a restart ends this."
)
_NO_PAGE = (
    " This front end cannot add cells, so their turns show below and Run All does not replay them."
)


@dataclass(frozen=True)
class _OpenTurn:
    visitor: Visitor
    cell: TurnCell
    user: CellUser
    turn: OutsideTurn


class Host:
    def __init__(
        self, loader: Loader, activity: Activity, channel: Channel, new_user: Callable[[], CellUser]
    ) -> None:
        self._loader, self._recorder, self._kernel = loader, loader.recorder, loader.shell.kernel
        self._activity, self._channel, self._new_user = activity, channel, new_user
        self._listener: CallListener | None = None
        self._origin: tuple[Request, CellRun]  # the cell or the click that shared the kernel
        self._visitors: dict[str, Visitor] = {}
        self._open: _OpenTurn | None = None
        self._is_serving = False

    def share(self) -> str:
        if self._open and not self._open.cell.is_added:
            self.end_turn("the user shared the notebook anew")
        self._origin = Request.current(self._kernel), self._recorder.current
        if not self._activity.is_shared:
            self._listener = CallListener(self._name(), self._wake, self._doing)
            self._activity.is_shared = True
        has_page = (
            self._channel.latest_page or "recordTiming" in self._origin[0].message["metadata"]
        )
        return _SHARED + _NO_PAGE * (not has_page)

    def unshare(self) -> None:
        """Any thread may call this."""
        if self._listener:
            self._listener.close()
            self._wake()
        self._activity.is_shared = False

    def follow_rename(self) -> None:
        if self._listener:
            self._listener.rename(self._name())

    def before_magic(self, command: str) -> None:
        """A magic that changes the conversation, such as "context new", ends the open turn."""
        if self._is_serving:
            raise CtxError("The agent's code cannot use the agent's own magics.")
        if command in _END_A_TURN:
            self.end_turn(f"the user ran %{command}")
        for visitor in self._visitors.values() if command == "context new" else ():
            visitor.position, visitor.runs = 0, set()

    def end_turn(self, why: str) -> None:
        """End the open turn, if there is one. Its agent is told `why` at its next call."""
        if not (own := self._open):
            return
        own.visitor.ended_by = why
        # The page has cleared a cell that the user is running again, and a replay will fill it.
        is_rerun = (
            self._recorder.is_running and self._recorder.current.cell.id == own.cell.run.cell.id
        )
        with self._in_cell(own.cell, own.user):
            self._end(own, "", shows=not is_rerun)

    @property
    def _service(self) -> Service:
        assert self._loader.service
        return self._loader.service

    def _name(self) -> str:
        return str(self._service.feed.path or f"an unsaved notebook in {self._loader.folder}")

    def _doing(self) -> str:
        is_asking = self._activity.magic.keys() & {"question", "typed"}
        return "Waiting for the user to answer in the notebook" if is_asking else "Running"

    def _wake(self) -> None:
        self._kernel.io_loop.add_callback(self._serve_next)

    def _serve_next(self) -> None:
        """Wait for a quiet moment, as this is also called while a cell awaits, and in a Run All."""
        if self._recorder.is_running or self._activity.user_is_working or self._is_serving:
            self._kernel.io_loop.call_later(_RETRY_SECONDS, self._serve_next)
        elif not (listener := self._listener) or listener.is_closed:
            self.end_turn("the user stopped sharing the notebook")
        elif call := listener.take():
            self._serve(listener, call)

    def _serve(self, listener: CallListener, call: OutsideCall) -> None:
        session = self._service.session
        try:
            with listener.interruptible(call):
                outcome = self._outcome_of(call)
        except KeyboardInterrupt:
            outcome = Outcome.error("The call was interrupted.")
        except Exception as error:  # The agent would otherwise wait for ever.
            problem = str(error) if isinstance(error, CtxError) else f"ctx-kernel failed: {error!r}"
            outcome = Outcome.error(session.mask(problem))
        call.answer(list(map(self._for_mcp, outcome.content)), outcome.is_error)

    def _outcome_of(self, call: OutsideCall) -> Outcome:
        visitor = self._visitors.setdefault(call.sender, Visitor(_plain_name(call.agent)))
        own = self._open if self._open and self._open.visitor is visitor else None
        ended_by, visitor.ended_by = visitor.ended_by, ""
        if call.tool == tools.LEAVE:
            if own:
                self.end_turn("it left")
            return Outcome([])
        if call.tool == tools.BEGIN:
            return self._begin(visitor, tools.text_in(call.given, "question")).turn.briefing()
        if ended_by or (call.tool == tools.CONCLUDE and not own):
            state = f"Your turn has ended, because {ended_by}" if ended_by else "No turn is open"
            raise CtxError(f"Nothing was done. {state}. Call begin to see how things stand.")
        if call.tool in tools.READERS and not own:
            return self._read(visitor, call)
        own = own or self._begin(visitor, _UNSTATED)
        with self._in_cell(own.cell, own.user):
            self._resume(own)
            if call.tool != tools.CONCLUDE:
                return own.turn.call(call.tool, call.given)
            answer = tools.text_in(call.given, "answer")
            return own.turn.objection() or self._end(own, answer)

    def _read(self, visitor: Visitor, call: OutsideCall) -> Outcome:
        service, user = self._service, ButtonUser(self._loader.shell, lambda activity: None)
        request, run = self._origin
        no_cell = CellRun(Cell(""), tells_tags=run.tells_tags)
        unseen = TurnCell(request.made_up("", ""), no_cell, is_added=False)
        with self._in_cell(unseen, user):
            service.catch_up(user)
            for line in user.told.splitlines():
                service.hold_news(line)
            return read(service.workspace, user, visitor, call.tool, call.given)

    def _begin(self, visitor: Visitor, question: str) -> _OpenTurn:
        service, user = self._service, self._new_user()
        source = source_for(visitor.name, question := service.session.mask(question, "typed"))
        if Cell(source).is_private:
            raise CtxError("Nothing was done. Leave the privacy marker out of the question.")
        self.end_turn(f"{visitor.name} began another")
        visitor.ended_by = ""
        cell = self._cell_for(source)
        user.transcript = Transcript() if cell.is_added else None
        with self._in_cell(cell, user):
            service.catch_up(user)
            if not service.notebook.is_open(service.cell.key):
                raise CtxError(
                    "The cell that shared is private or gone. Ask the user to share anew."
                )
            if not cell.is_added:
                user.show_code(visitor.name, question, "text")
            turn = service.begin_outside(user, visitor, question)
            self._open = _OpenTurn(visitor, cell, user, turn)
        if turn.was_interrupted:
            raise KeyboardInterrupt
        return self._open

    def _cell_for(self, source: str) -> TurnCell:
        request, run = self._origin
        if not (page := self._channel.latest_page):
            return TurnCell(request, run, is_added=False)
        request, editor = request.made_up(page, source), self._service.workspace.editor
        with request.as_current(self._kernel):
            return TurnCell.add(self._loader.shell, self._recorder, editor, request)

    def _resume(self, own: _OpenTurn) -> None:
        try:
            own.cell.find(self._service.workspace.editor)
            self._service.catch_up(own.user)
            if own.turn.is_closed:
                raise CtxError("It is private or gone.")
        except CtxError as error:
            self._end(own, "", shows=False)
            raise CtxError(
                f"Nothing was done, and your turn has ended, because its cell cannot be used. "
                f"({error}) Call begin to go on."
            ) from None

    def _end(self, own: _OpenTurn, answer: str, shows: bool = True) -> Outcome:
        service, self._open = self._service, None
        receipt = own.turn.end(answer)
        with suppress(CtxError):  # The user may have deleted the cell, or closed the page.
            if shows:
                own.cell.find(service.workspace.editor)  # It may just have been moved.
                service.show_footer(own.user, own.turn.turn)
                own.user.fold({x.id for x in service.session.view.runs.values() if x.failed})
        return receipt

    @contextmanager
    def _in_cell(self, cell: TurnCell, user: CellUser) -> Iterator[None]:
        recorder, transcript = self._recorder, user.transcript
        # While another cell runs, the kernel shows as busy already.
        busy = nullcontext() if recorder.is_running else self._channel.busy()
        self._is_serving = True
        try:
            with (
                cell.request.as_current(self._kernel),
                busy,
                recorder.resuming(cell.run, cell.request.id),
                recorder.mirroring(transcript.hear) if transcript else nullcontext(),
            ):
                self._activity.report({"line": "Working…"})
                try:
                    yield
                finally:
                    user.finish()
                    self._service.mark_for_exports()
        finally:
            self._is_serving = False
            self._activity.end_report()

    def _for_mcp(self, block: Block) -> Block:
        if block["type"] != "image":
            return block
        if data := self._service.session.store.image_base64(block["file"]):
            return {"type": "image", "data": data, "mimeType": "image/png"}
        return text_blocks("[image not sent]")[0]


def _plain_name(name: str) -> str:
    """A client names itself, and the name goes on a magic's line and stands for a model."""
    plain = " ".join(re.sub(r"[^\w.-]", " ", name).split())[:40].strip()
    return plain if plain not in ("", LOCAL) else "An outside agent"
