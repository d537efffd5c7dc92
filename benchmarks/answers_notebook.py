"""A notebook on one table, in a kernel and a project of its own, so that nothing carries over."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ctx_kernel.context.view import View
from ctx_kernel.journal import records as r
from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import sessions_of
from tests.kernels import Kernel, Ran

# Only a hung cell waits this long: a small model on a slow machine takes many minutes.
LONGEST_CELL_SECONDS = 3600
_OF_ANOTHER_NOTEBOOK = ("JPY_SESSION_NAME", "CTX_KERNEL_NOTEBOOK")


@dataclass
class Attempt:
    answer: str = ""
    shown: str = ""
    error: str = ""
    seconds: float = 0.0  # without the start-up
    startup_seconds: float = 0.0
    model: str = ""
    replies: int = 0
    code_runs: int = 0
    unchecked: bool = False
    tokens_read: int = 0  # not from the cache
    tokens_written: int = 0
    compactions: list[str] = field(default_factory=list)  # their methods, in this turn
    after_compaction: bool = False  # the session had had one when the answer was written
    corrections: list[str] = field(default_factory=list)  # what the scripted user had to do
    first_try: "Attempt | None" = None  # if the question was asked again after a correction


class Notebook:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def run(self, source: str, respond: Callable[[str], str] | None = None) -> Ran:
        """A cell that hangs or kills the kernel fails like any other, so that the run goes on."""
        cell = self.kernel.send(source, stdin=bool(respond))
        try:
            self.kernel.finish(cell, within=LONGEST_CELL_SECONDS, respond=respond)
        except AssertionError:
            alive = self.kernel.process.is_alive()
            cell.reply = {"ename": "The cell timed out." if alive else "The kernel died."}
            if alive:
                self.kernel.interrupt()
        return cell

    def ask(self, prompt: str, respond: Callable[[str], str] | None = None) -> Attempt:
        first, began = len(self._records()), time.time()
        cell = self.run(f"%%agent\n{prompt}", respond)
        seconds, records = time.time() - began, self._records()
        turn = records[first:]

        # A turn starts once the model is loaded and connected.
        startup = next((x.at - began for x in turn if isinstance(x, r.TurnStarted)), 0.0)
        replied = [
            position
            for position, x in enumerate(records[first:], first)
            if isinstance(x, r.Replied) and not x.staged
        ]
        blocks = records[replied[-1]].blocks if replied and not cell.error else []
        answer = "".join(block["text"] for block in blocks if block["type"] == "text")
        earlier = records[: replied[-1]] if replied else records
        bills = [x for x in turn if isinstance(x, r.Billed)]
        return Attempt(
            answer=answer,
            shown=cell.text,
            error=cell.error or "",
            seconds=seconds - startup,
            startup_seconds=startup,
            model=next((x.model for x in reversed(records) if isinstance(x, r.Profile)), ""),
            replies=len(replied),
            code_runs=sum(isinstance(x, r.Ran) and x.origin == "agent" for x in turn),
            unchecked="This answer is unchecked" in answer,
            tokens_read=sum(x.input_tokens + x.cache_write_tokens for x in bills),
            tokens_written=sum(x.output_tokens for x in bills),
            compactions=[x.method for x in turn if isinstance(x, r.Compacted)],
            after_compaction=any(isinstance(x, r.Compacted) for x in earlier),
        )

    def definitions(self) -> dict[str, r.Defined]:
        return View.of(self._records()).rules.definitions

    def _records(self) -> list[r.Record]:
        folders = sessions_of(Project(self.kernel.notebook.parent))
        return Journal(folders[0].journal, print).records if folders else []


@contextmanager
def opened(name: str, table: bytes, agent: bool = True, **settings: object) -> Iterator[Notebook]:
    """Its first cell has read the table into `df`. All other settings are the user's own."""
    environment = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_NOTEBOOK}
    for setting, value in ({"approval": "auto"} | settings).items():
        environment[f"CTX_KERNEL_{setting.upper()}"] = str(value)
    with tempfile.TemporaryDirectory(prefix="answers-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        if (root := Project.around(folder).root) != folder:
            raise SystemExit(f"Questions would share the memory of {root}. Set TMPDIR outside it.")
        environment["JUPYTER_DATA_DIR"] = str(folder / ".jupyter")  # Approvals are kept there.
        (folder / name).write_bytes(table)
        kernel = Kernel(folder / "analysis.ipynb", environment, load=agent)
        try:
            kernel.run(f"import pandas as pd\n\ndf = pd.read_csv({name!r})")
            yield Notebook(kernel)
        finally:
            kernel.kill()
