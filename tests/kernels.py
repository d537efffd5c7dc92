"""Real kernels for tests, driven as JupyterLab drives them. Each is a process of its own."""

import os
import queue
import signal
import tempfile
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient

from tests.forks import fork

PATIENCE = 120  # seconds; only a hung test waits this long


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@dataclass
class Ran:
    """A cell after its run, as the front end would have it."""

    source: str
    id: str
    tags: list
    request: str = ""
    outputs: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    reply: dict = field(default_factory=dict)

    @property
    def text(self):
        parts = (
            output.get("text")
            or output.get("data", {}).get("text/plain")
            or "\n".join(output.get("traceback", []))
            for output in self.outputs
        )
        return "\n".join(part.rstrip("\n") for part in parts if part)

    @property
    def html(self):
        return "\n".join(output.get("data", {}).get("text/html", "") for output in self.outputs)

    @property
    def error(self):
        return self.reply.get("evalue") or self.reply.get("ename")


class Kernel:
    def __init__(self, notebook, environment, load=True):
        self.notebook = Path(notebook)
        self.cells = {}  # by id, in the order of their first runs
        self._displays = {}
        self._folder = tempfile.TemporaryDirectory()
        connection = Path(self._folder.name, "kernel.json")
        environment = {"JPY_SESSION_NAME": str(notebook), **environment}
        arguments = ["-f", str(connection), "--HistoryManager.enabled=False"]
        arguments += ["--ext=ctx_kernel"] * load
        self.process = fork(_serve, arguments, folder=self.notebook.parent, environment=environment)
        wait_until(lambda: connection.exists() and connection.read_text().endswith("}"))
        self.client = BlockingKernelClient(connection_file=str(connection))
        self.client.load_connection_file()
        self.client.start_channels(hb=False)
        wait_until(self._is_heard)

    def run(self, source, *, fails=False, answers=None, **options):
        """Run a cell. `answers` are typed at its prompts; without them it has no stdin.

        With `fails=None` it may fail or not.
        """
        cell = self.finish(self.send(source, stdin=answers is not None, **options), answers or ())
        assert fails in (None, bool(cell.error)), cell.text
        return cell

    def value(self, expression):
        """Its repr, asked for as a front end asks: unseen by the agent."""
        reply = self.client.execute(
            "", silent=True, user_expressions={"it": expression}, reply=True, timeout=PATIENCE
        )
        it = reply["content"]["user_expressions"]["it"]
        assert it["status"] == "ok", it["evalue"]
        return it["data"]["text/plain"]

    def send(self, source, id=None, tags=(), deleted=(), stdin=False, metadata=None):
        """Start a cell. An empty `id` sends none, as nbclient does.

        `metadata` is sent in place of JupyterLab's.
        """
        cell = Ran(source, uuid.uuid4().hex[:8] if id is None else id, list(tags))
        if metadata is None and cell.id:
            metadata = {"cellId": cell.id, "tags": cell.tags, "deletedCells": list(deleted)}
        content = {"code": source, "silent": False, "store_history": True, "allow_stdin": stdin}
        message = self.client.session.msg(
            "execute_request",
            content | {"stop_on_error": False},
            metadata=metadata or {},
        )
        self.client.shell_channel.send(message)
        cell.request = message["header"]["msg_id"]
        self.cells[cell.id or cell.request] = cell
        return cell

    def finish(
        self, cell, answers=(), until=None, reply_within=PATIENCE, within=PATIENCE, respond=None
    ):
        """Collect its outputs until it ends, or until the text `until` shows.

        `respond` makes an answer from a question.
        """
        answers, deadline = list(answers), time.monotonic() + within
        while not (until and until in "\n".join([cell.text, *cell.questions])):
            assert time.monotonic() < deadline and self.process.is_alive(), cell.text
            if self.client.stdin_channel.msg_ready():
                cell.questions.append(self.client.get_stdin_msg()["content"]["prompt"])
                answers += [respond(cell.questions[-1])] if respond else []
                assert answers or until, f"nothing to answer {cell.questions[-1]!r} with"
                if answers:
                    self.client.input(answers.pop(0))
            try:
                message = self.client.get_iopub_msg(timeout=0.02)
            except queue.Empty:
                continue
            self._show(message)
            idle = message["content"].get("execution_state") == "idle"
            if idle and message["parent_header"].get("msg_id") == cell.request:
                assert not until and not answers, cell.text
                cell.reply = self._reply_to(cell.request, reply_within)
                break
        return cell

    def save(self, *more_cells):
        """Write the cells that have run, after `more_cells`, to the notebook's file."""
        cells = [
            nbformat.v4.new_code_cell(
                cell.source, outputs=cell.outputs, metadata={"tags": cell.tags}, execution_count=n
            )
            | ({"id": cell.id} if cell.id else {})
            for n, cell in enumerate(self.cells.values(), 1)
        ]
        cells = [*more_cells, *map(nbformat.from_dict, cells)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.notebook)

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self):
        self.process.kill()
        self.process.join()
        self.client.stop_channels()
        self._folder.cleanup()

    def _is_heard(self):
        """A new subscriber misses what is published before it has joined."""
        self.client.kernel_info(reply=True, timeout=PATIENCE)
        return self.client.iopub_channel.msg_ready()

    def _reply_to(self, request, seconds):
        while True:
            reply = self.client.get_shell_msg(timeout=seconds)
            if reply["parent_header"]["msg_id"] == request:
                return reply["content"]

    def _show(self, message):
        kind, content = message["msg_type"], message["content"]
        display = (content.get("transient") or {}).get("display_id")
        request = message["parent_header"].get("msg_id")
        cell = next((cell for cell in self.cells.values() if cell.request == request), None)
        if kind == "update_display_data" and display in self._displays:
            self._displays[display].update(data=content["data"], metadata=content["metadata"])
        elif cell and kind == "clear_output":
            cell.outputs.clear()
        elif cell and kind == "stream" and _last_stream(cell) == content["name"]:
            cell.outputs[-1].text += content["text"]  # a flush can split even one line
        elif cell and kind in ("stream", "display_data", "execute_result", "error"):
            cell.outputs.append(nbformat.v4.output_from_msg(message))
            self._displays[display] = cell.outputs[-1]


def _last_stream(cell):
    return cell.outputs[-1].get("name") if cell.outputs else None


def _serve(arguments):
    from ipykernel.kernelapp import IPKernelApp

    IPKernelApp.launch_instance([*arguments, f"--IPKernelApp.parent_handle={os.getppid()}"])
