"""The real agent, SDK and journal in this process, for runs too long to send through a kernel."""

import base64
import io
import os
import time
import uuid
from contextlib import ExitStack, redirect_stdout
from unittest.mock import patch

from PIL import Image

from ctx_kernel.agent.agent import Agent
from ctx_kernel.agent.compaction import compact
from ctx_kernel.agent.keep_warm import KeepWarm
from ctx_kernel.context.tokens import Meter
from ctx_kernel.frontend.commands.compact import compaction_in
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Traced
from ctx_kernel.journal.sessions import new_session
from ctx_kernel.kernel.protocol import Execution, Kernel
from ctx_kernel.model.worker import Worker
from ctx_kernel.plugins.memory.plugins import Learning, Recalling
from ctx_kernel.privacy.descriptions import Descriptions
from ctx_kernel.privacy.erasing import Erasure, erase
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User
from ctx_kernel.workspace.workspace import TurnRequest, Workspace


def table(rows, seed=0):
    """About 20 tokens a row."""
    lines = (f"{seed}-{n},store {n % 7},{(n + seed) * 37 % 1000}.{n % 100}" for n in range(rows))
    return "\n".join(["id,store,amount", *lines])


def erase_run(session, run):
    erase(session, Erasure([run]), session.folder.path, Descriptions())


class PlainKernel(Kernel):
    """Runs code with `exec`. It can call `table`, and `plot` to draw."""

    def __init__(self):
        self.names, self._given, self._plots = {}, {}, []
        self.give(__builtins__=__builtins__, table=table, plot=self._plot)

    def give(self, **names):
        """Names for the code to use, which do not count as variables."""
        self._given |= names
        self.names |= names

    def run(self, code):
        printed, self._plots, errors, interrupted = io.StringIO(), [], [], False
        try:
            with redirect_stdout(printed):
                exec(code, self.names)
        except KeyboardInterrupt:
            interrupted = True
        except Exception as error:
            fields = {"ename": type(error).__name__, "evalue": str(error), "traceback": []}
            errors.append({"output_type": "error", **fields})
        stream = {"output_type": "stream", "name": "stdout", "text": printed.getvalue()}
        trace = Traced("", 0, dict.fromkeys(flow_of(code).writes, ""))
        return Execution([stream, *self._plots, *errors], interrupted, trace=trace)

    def variables(self):
        return {n: type(v).__name__ for n, v in self.names.items() if n not in self._given}

    def _plot(self, side=280):
        png = io.BytesIO()
        Image.new("RGB", (side, side), "teal").save(png, "PNG")
        data = {"image/png": base64.b64encode(png.getvalue()).decode()}
        self._plots.append({"output_type": "display_data", "data": data, "metadata": {}})


class QuietUser(User):
    can_answer = False

    def __init__(self):
        self.lines = []

    def tell(self, line):
        self.lines.append(line)

    def _ignore(self, *_, **__):
        pass

    stream = end_stream = show_code = show_status = show_answer = show_text = _ignore


class Desk:
    """An analyst's seat at a model's server, `api`. Keywords are settings."""

    def __init__(self, api, folder, **settings):
        self.api, self.project = api, Project(folder)
        self.settings = CtxKernel(approval="auto", **settings)
        self.user, self.worker = QuietUser(), Worker()
        self._away, self._exits = 0, ExitStack()

    def __enter__(self):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.project.root),
            "ANTHROPIC_BASE_URL": self.api.url,
            "ANTHROPIC_API_KEY": self.api.key,
        }
        now = time.time
        self._exits.enter_context(patch.dict(os.environ, environment, clear=True))
        self._exits.enter_context(patch("time.time", lambda: now() + self._away))
        self._start(new_session(self.project))
        return self

    def __exit__(self, *_):
        with self._exits:
            self._stop()
            self.session.folder.release()

    def restart(self):
        self._stop()
        self._start(self.session.folder)

    def ask(self, prompt, *script):
        """One turn, and the background jobs that it leaves. Returns the loop's last request."""
        if script:
            self.api.script(*script)
        try:
            request = TurnRequest(prompt, cell=uuid.uuid4().hex)
            self.agent.begin(self.user, request).run()
        finally:
            self.settle()
        return next((r for r in reversed(self.api.requests) if r.source == "agent"), None)

    def cell(self, code, id=None):
        execution = self.kernel.run(code)
        run = self.session.record_run("user", id or uuid.uuid4().hex, code, execution.outputs)
        self.session.record_trace(execution.trace, run.id)
        return run

    def compact(self, line=""):
        compact(compaction_in(line), self.agent, self.user)
        return self.user.lines[-1]

    def pause(self, seconds):
        """The server's clock and ours move together."""
        self._away += seconds
        self.api.advance(seconds)

    def settle(self):
        self.worker.submit("Waiting", lambda: None).result()

    def told(self, words):
        return [line for line in self.user.lines if words in line]

    def sent(self, source):
        return [request for request in self.api.requests if request.source == source]

    def _start(self, folder):
        self.kernel = PlainKernel()
        self.session = Session(folder, uuid.uuid4().hex, Meter(), self._fail)
        self.workspace = Workspace(self.session, self.kernel, self.settings, self.project)
        self.workspace.plugins = [Recalling(), Learning(self.worker), KeepWarm()]
        self.agent = Agent(self.workspace, self.worker)

    def _stop(self):
        self.settle()
        self.workspace.close()
        self.agent.close()

    def _fail(self, error):
        raise error
