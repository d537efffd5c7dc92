"""An analyst in JupyterLab, without the browser: a real kernel, and a page that holds the cells."""

import io
import json
import uuid
from contextlib import redirect_stdout
from dataclasses import replace

from ctx_kernel.context.lineage import Lineage
from ctx_kernel.context.view import View
from ctx_kernel.digest import digest
from ctx_kernel.frontend.sidebar.channel import VERSION, Channel
from ctx_kernel.journal import records
from ctx_kernel.kernel.dependencies import trace_of
from ctx_kernel.kernel.observer import Observer
from ctx_kernel.notebook.cells import Cell, cells_on_page
from ctx_kernel.notebook.document import Notebook
from tests.kernels import PATIENCE, Ran
from tests.standin import python, say

_MAGICS = "get_ipython().magics_manager.registry['AgentMagics']"
# This is what the sidebar's thread does after each cell, but without its pauses.
_MARKS = (
    f"[(w := {_MAGICS}._sidebar.watcher)._after_cells(), (m := w.reader.stale_marks).refresh()]"
    " and __import__('json').dumps(m.state)"
)


class Analyst:
    def __init__(self, kernel, api=None):
        self.kernel, self._api = kernel, api
        self.cells = {}  # each code cell's source by its id, in order
        self._reply = {}
        show = kernel._show
        kernel._show = lambda message: self._hear(message) or show(message)

    def put(self, id, source, at=None):
        """Type into a cell, which is new if no cell has that id."""
        cells = list(self.cells.items())
        cells.insert(len(cells) if at is None else at, (id, source))
        self.cells = self.cells | {id: source} if id in self.cells else dict(cells)

    def run(self, id, source=None, at=None, fails=False):
        if source is not None:
            self.put(id, source, at)
        self.request("cells", cells=self._listed())
        return self.kernel.run(self.cells[id], id=id, fails=fails)

    def write(self, **cells):
        for id, source in cells.items():
            self.run(id, source)

    def ask(self, id, *steps, at=None, answer="Done."):
        """Have the agent take these steps. The page carries out its edits."""
        self._api.script(*(python(x) if isinstance(x, str) else x for x in steps), say(answer))
        self.put(id, f"%%agent\nTask {id}.", at)
        self.request("cells", cells=self._listed())
        return self.kernel.run(self.cells[id], id=id, answers=[])

    def insert_as_cells(self, id):
        plain = self.request("steps", cell=id)
        at = list(self.cells).index(id)
        del self.cells[id]
        made = {f"{id}-{n}": x for n, x in enumerate(plain) if x["kind"] == "code"}
        for new, cell in reversed(made.items()):
            self.put(new, cell["source"], at)
        return made, plain[-1]["source"]

    @property
    def state(self):
        self.request("cells", cells=self._listed())
        return json.loads(eval(self.kernel.value(f"(lambda: {_MARKS})()")))

    @property
    def marks(self):
        return self.state["staleCells"]

    def rerun_stale(self):
        self.request("cells", cells=self._listed())
        return {id: self.run(id, fails=None) for id in self.request("stale")}

    def request(self, action, **arguments):
        client, id = self.kernel.client, uuid.uuid4().hex
        data = {"version": VERSION, "request": id, "action": action, "arguments": arguments}
        content = {"comm_id": Channel.comm_id, "data": data}
        client.shell_channel.send(client.session.msg("comm_msg", content))
        while self._reply.get("to") != id:
            self.kernel._show(client.get_iopub_msg(timeout=PATIENCE))
        assert "error" not in self._reply, self._reply["error"]
        return self._reply["result"]

    def _listed(self):
        return [{"id": x, "type": "code", "source": y, "tags": []} for x, y in self.cells.items()]

    def _hear(self, message):
        content = message["content"]
        data = content["data"] if content.get("comm_id") == Channel.comm_id else {}
        self._reply = data.get("reply", self._reply)
        if order := data.get("order"):
            before = self._carry_out(order) if order["action"] != "look" else {}
            reply = {"to": order["id"], "cells": self._listed(), **before}
            self.kernel.client.input(json.dumps(reply))

    def _carry_out(self, order):
        id, ids = order["cell"], ["", *self.cells]
        old = {"cell_type": "code", "source": self.cells[id]} if id in self.cells else None
        if order["action"] == "put" and order["content"]:
            self.put(id, order["content"]["source"], ids.index(order["after"]))
        elif order["action"] == "put":
            del self.cells[id]
        return {"old": old, "after": ids[ids.index(id) - 1] if old else ""}


class QuickAnalyst(Analyst):
    """The same with no kernel: `exec` runs the cells, and we keep the journal's part by hand."""

    def __init__(self):
        self.cells, self._steps, self._names = {}, {}, {"__name__": "__main__"}
        self._observer, self._view, self._notebook = Observer(self._names, {}), View(), Notebook()

    def run(self, id, source=None, at=None, fails=False):
        if source is not None:
            self.put(id, source, at)
        self._notebook.take_page(cells_on_page(self._listed()))
        key = self._notebook.take_execution(Cell(self.cells[id], id)).key
        code, ran = self._steps.get(id, self.cells[id]), Ran(self.cells[id], id, [])
        self._observer.begin(code)
        line = 0
        with redirect_stdout(io.StringIO()) as printed:
            try:
                exec(code, self._names)
            except Exception as error:
                ran.reply = {"ename": type(error).__name__}
                line = self._observer.line_of(error)
        assert fails in (None, bool(ran.error)), ran.error
        run, origin = f"run-{len(self._view.runs)}", "agent" if id in self._steps else "user"
        seen = replace(self._observer.end(code, bool(ran.error)), stopped_at=line)
        trace = trace_of(seen, key, len(self._view.runs))
        self._view.apply(records.Ran(run, origin, key, "", digest(code), "", 0, 0, ""))
        self._view.apply(replace(trace, run=run))
        ran.outputs = [{"text": printed.getvalue()}]
        return ran

    def ask(self, id, step):
        self._steps[id] = step
        return self.run(id, f"%%agent\nTask {id}.", fails=None)

    def insert_as_cells(self, id):
        at = list(self.cells).index(id)
        del self.cells[id]
        self.put(f"{id}-1", self._steps[id], at)
        return {f"{id}-1": {}}, ""

    @property
    def state(self):
        marks = self._lineage().marks
        return {"staleCells": {self._notebook.id_of(key): mark for key, mark in marks.items()}}

    def rerun_stale(self):
        ids = list(map(self._notebook.id_of, self._lineage().cells_to_rerun()))
        return {id: self.run(id, fails=None) for id in ids}

    def _lineage(self):
        self._notebook.take_page(cells_on_page(self._listed()))
        self._notebook.found = self._observer.sources.refresh()
        return Lineage(self._view, "", self._notebook.layout())
