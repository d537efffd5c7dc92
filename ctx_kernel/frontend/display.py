"""Show things to the user, and ask them questions, through the cell that is running."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from IPython.display import clear_output, display

from ctx_kernel import markup
from ctx_kernel.kernel.displays import as_redrawable

if TYPE_CHECKING:
    from ctx_kernel.frontend.folding import Role, Shown, Transcript
    from ctx_kernel.user import Choice, Question, Redraw

_UPDATE_SECONDS = 0.125  # a browser falls behind on much more


def worked(text: str, is_whole: bool = True) -> str:
    from ctx_kernel import figures  # here, because importing it would slow `%load_ext`

    return figures.worked(text, is_whole)


class CellUser:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.transcript: Transcript | None = None  # if the cell is to be folded
        self.earlier_exhibits: list[Shown] = []  # from the last fold of the same cell
        self._draft: Any = None  # the display that the next thing shown replaces
        self._answer: Any = None  # the display of the model's latest words
        self._step: tuple[Any, str, str] | None = None  # the latest: its display, code and language
        self._text = ""
        self._updated_at = 0.0
        self._streaming = threading.RLock()
        self._catch_up: threading.Timer | None = None

    @property
    def can_answer(self) -> bool:
        return bool(self._shell.kernel._allow_stdin)

    def ask(self, question: str, secret: bool = False) -> str:
        self.finish()
        kernel = self._shell.kernel
        return str((kernel.getpass if secret else kernel.raw_input)(question))

    def press(self, question: "Question") -> "Choice | None":
        return None

    def between_steps(self) -> None:
        pass

    def stream(self, delta: str) -> None:
        with self._streaming:
            self._text += delta
            if not delta or time.monotonic() - self._updated_at > _UPDATE_SECONDS:
                self._show_stream()
            elif not self._catch_up:  # else a stalled stream would leave its last words unshown
                self._catch_up = threading.Timer(2 * _UPDATE_SECONDS, self._show_late)
                self._catch_up.start()

    def end_stream(self, keep: bool = True) -> None:
        with self._streaming:
            text, self._text, self._updated_at = self._text, "", 0.0
        if keep and text.strip():
            self._answer = self._show_redrawable(markup.prose(worked(text)), "aside")

    def show_answer(self, bundle: markup.Bundle, metadata: dict[str, Any]) -> "Redraw":
        """Show the answer, in place of the model's latest words if it has just streamed them."""
        handle, self._answer = self._answer or self._show_redrawable(bundle, "answer"), None
        redrawable = as_redrawable(self._shell, handle.display_id)

        def redraw(bundle: markup.Bundle, metadata: dict[str, Any]) -> None:
            handle.update(bundle, raw=True, metadata=metadata | redrawable)

        with self._as("answer"):
            redraw(bundle, metadata)
        return redraw

    def show_earlier_exhibits(self, saved: list[dict[str, Any]]) -> None:
        self.finish()
        self._answer = None
        for each in self.earlier_exhibits:
            display(each.data, raw=True, metadata=each.metadata)
        # A saved output would become trusted if shown now, so only pictures are shown.
        for output in saved if not self.earlier_exhibits else ():
            if picture := output.get("data", {}).get("image/png"):
                display({"image/png": picture}, raw=True, metadata=output.get("metadata"))

    def show_code(self, title: str, code: str, language: str = "python") -> None:
        self._show(markup.code(title, code, language))

    def show_for_approval(self, title: str, code: str, language: str) -> None:
        self._show(markup.code(title, code, language), "aside")

    def show_step(self, title: str, code: str, language: str = "python", run: str = "") -> None:
        if self.transcript:
            self.transcript.run = run
        handle = self._show_redrawable(markup.code(title, code, language), "step")
        self._step = handle, code, language

    @contextmanager
    def showing_unsaved(self, text: str) -> Iterator[None]:
        bundle = markup.code("Shown only until you answer", text, "text")
        handle = self._show_redrawable(bundle, "spent")
        try:
            yield
        finally:
            if handle:  # A terminal has no display to take back.
                with self._as("spent"):
                    handle.update({"text/plain": "", "text/html": ""}, raw=True)

    def strike_step(self, why: str) -> None:
        if self._step:
            handle, code, language = self._step
            with self._as("struck"):
                handle.update(markup.struck(markup.code(why, code, language)), raw=True)

    def show_status(self, line: str) -> None:
        self._show(markup.remark(line), "spent", final=False)

    def show_text(self, text: str) -> None:
        self._show({"text/plain": text})

    def tell(self, line: str) -> None:
        self._show(markup.remark(line))

    def note(self, line: str) -> None:
        self._show(markup.remark(line), "aside")

    def show(self, bundle: markup.Bundle, folds: bool = False) -> None:
        self._show(bundle, "aside" if folds else "kept")

    def finish(self) -> None:
        """Leave no status behind."""
        self.end_stream()
        if self._draft:
            self._show({"text/plain": "", "text/html": ""}, "spent")

    def fold(self, failed_runs: set[str]) -> None:
        transcript, self.transcript = self.transcript, None
        if folded := transcript and transcript.folded(failed_runs):
            self.earlier_exhibits = [each for each in folded if each.role == "output"]
            clear_output()
            for each in folded:
                transient = {"display_id": each.display_id} if each.display_id else {}
                display(each.data, raw=True, metadata=each.metadata, transient=transient)

    def _show_stream(self) -> None:
        self._show(markup.prose(worked(self._text, is_whole=False)), "spent", final=False)
        self._updated_at = time.monotonic()

    def _show_late(self) -> None:
        """This runs on the timer's thread, which may update a display but not make one."""
        with self._streaming:
            self._catch_up = None
            if self._text and self._draft:
                self._show_stream()

    def _show_redrawable(self, bundle: markup.Bundle, role: "Role") -> Any:
        self._show(bundle, role, final=False)
        handle, self._draft = self._draft, None
        return handle

    def _show(self, bundle: markup.Bundle, role: "Role" = "kept", final: bool = True) -> None:
        with self._as(role):
            if self._draft:
                self._draft.update(bundle, raw=True)
            else:
                self._draft = display(bundle, raw=True, display_id=not final or None)
        if final:
            self._draft = None

    @contextmanager
    def _as(self, role: "Role") -> Iterator[None]:
        """Tell the transcript what is being shown."""
        with self._streaming:
            transcript = self.transcript
            if transcript:
                transcript.role = role
            try:
                yield
            finally:
                if transcript:
                    transcript.role = "output"
