"""Put one agent through the session of cost_script.py, and read its bill off the stand-in."""

import json
import subprocess
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import BlockingKernelClient, KernelManager

from benchmarks import workload
from benchmarks.cost_script import PACES, TURNS, Analysis, Model, plot
from ctx_kernel.journal.project import Project
from tests.standin import StandIn
from tests.standin.cache import FIVE_MINUTES, ONE_HOUR, BreakpointCache, OneLifeCache, prefixes_of
from tests.standin.flavours import Anthropic, Sliding

# It runs unseen by the agent. The kernel's clock is the stand-in's, which it reads from a file.
_SET_UP = """
import base64, builtins, gc, json, os, time
import pandas
from IPython.display import Image, display
from ctx_kernel.model.worker import Worker

outputs, plot = json.load(open("../outputs.json"))
clock, now, workers = os.open("../clock", os.O_RDONLY), time.time, []
time.time = lambda: now() + float(os.pread(clock, 20, 0))

def show(n):
    display(Image(base64.b64decode(plot))) if outputs[n] is None else print(outputs[n])
    return pandas.DataFrame({"store": range(n + 1), "month": 3, "amount": 9.5})

def settle():
    workers[:] = workers or [x for x in gc.get_objects() if type(x) is Worker]
    for worker in workers:
        worker.submit("Waiting", lambda: None).result()

builtins.show, builtins.settle = show, settle
"""


@dataclass(frozen=True)
class Outcome:
    dollars: float
    peak: int
    readings: int
    detail: str  # the parts of the bill, or the peer's settings


@dataclass(frozen=True)
class PeerSettings:
    window: int  # it summarises at 85% of this, by its own count
    batch: int  # for the server's clearing; 0 is none
    preview: int  # a result of more tokens goes to a file


def ctx_kernel(python: str, analysis: Analysis, percent: int, pace: str, slides: bool) -> Outcome:
    """The whole product as `python` has it: a real kernel, on a notebook saved after each turn."""
    with (
        StandIn(flavour=Sliding() if slides else Anthropic(), keep_bodies=False) as api,
        tempfile.TemporaryDirectory() as temporary,
    ):
        home, seconds = Path(temporary), 0.0
        (project := home / "project").mkdir()
        workload.add_memories(Project(project).memory)
        (home / "outputs.json").write_text(json.dumps([analysis.outputs, plot()]))
        (home / "clock").touch()

        def wait(more: float) -> None:
            nonlocal seconds
            api.advance(more)
            with (home / "clock").open("r+") as clock:
                clock.write(f"{(seconds := seconds + more):20.1f}")

        wait(0)
        model, notebook = Model(api, analysis, percent, wait), nbformat.v4.new_notebook()
        nbformat.write(notebook, project / "analysis.ipynb")
        manager = KernelManager(transport="ipc", ip=str(home / "kernel"))
        manager.kernel_spec.argv = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        environment = {
            "HOME": temporary,
            "JPY_SESSION_NAME": str(project / "analysis.ipynb"),
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": api.key,
            "CTX_KERNEL_APPROVAL": "auto",
        }
        manager.start_kernel(extra_arguments=["--ext=ctx_kernel"], cwd=project, env=environment)
        client = manager.blocking_client()
        try:
            client.start_channels()
            client.wait_for_ready(300)
            _unseen(client, f"exec({_SET_UP!r}, {{}})")
            for turn in range(TURNS):
                wait(PACES[pace][turn])
                model.begin(turn)
                sources = [f"table_{n} = show({n})" for n in analysis.cells[turn]]
                for source in [*sources, f"%%agent\n{workload.prompt(turn)}"]:
                    notebook.cells.append(_run(client, source))
                nbformat.write(notebook, project / "analysis.ipynb")
                _unseen(client, "settle()")
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
    return Outcome(api.cost(), _peak(api), model.readings, _parts(api))


def deepagents(
    python: str, analysis: Analysis, percent: int, settings: PeerSettings
) -> dict[str, Outcome]:
    """By pace, with the better cache life. Its requests do not depend on either."""
    ledger, flavour = _Ledger(), Anthropic()
    flavour.cache = lambda: ledger
    with (
        StandIn(flavour=flavour, keep_bodies=False) as api,
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [python, "-P", str(Path(__file__).with_name("cost_peer.py"))],
            env={"HOME": home, "LANGSMITH_TRACING": "false"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as child,
    ):
        model = Model(api, analysis, percent, api.advance)
        setup = {"outputs": analysis.outputs, "plot": plot(), "url": api.url, "key": api.key}
        print(json.dumps(setup | asdict(settings)), file=child.stdin)
        for turn in range(TURNS):
            ledger.turn = turn
            model.begin(turn)
            said = {"cells": analysis.cells[turn], "prompt": workload.prompt(turn)}
            print(json.dumps(said), file=child.stdin, flush=True)
            assert child.stdout and child.stdout.readline(), "the peer failed"
    output, peak = api.cost() - ledger.charged, _peak(api)
    outcomes = {}
    for pace in PACES:
        dollars, life = min((ledger.dollars[pace, x], x) for x in (FIVE_MINUTES, ONE_HOUR))
        detail = f"{settings}, cached for {life // 60} min"
        outcomes[pace] = Outcome(dollars + output, peak, model.readings, detail)
    return outcomes


class _Ledger(BreakpointCache):
    """Also bills the input of each request at every pace, and with either cache life."""

    def __init__(self) -> None:
        super().__init__()
        self.turn, self.charged = 0, 0.0
        self._caches = {(x, y): OneLifeCache(y) for x in PACES for y in (FIVE_MINUTES, ONE_HOUR)}
        self.dollars = dict.fromkeys(self._caches, 0.0)

    def bill(self, prompt: Any, now: float) -> dict[str, Any]:
        prefixes, no_output = prefixes_of(prompt), {"output_tokens": 0}
        for (pace, life), cache in self._caches.items():
            usage = cache.split(prompt, prefixes, now + sum(PACES[pace][: self.turn + 1]))
            self.dollars[pace, life] += prompt.model.cost(usage | no_output)
        usage = self.split(prompt, prefixes, now)
        self.charged += prompt.model.cost(usage | no_output)
        return usage


def _unseen(client: BlockingKernelClient, code: str) -> None:
    reply = client.execute(code, silent=True, reply=True, timeout=600)["content"]
    assert reply["status"] == "ok", reply


def _run(client: BlockingKernelClient, source: str) -> nbformat.NotebookNode:
    """As JupyterLab does, with the cell's id."""
    cell, displays = nbformat.v4.new_code_cell(source), {}
    content = {"code": source, "silent": False, "store_history": True, "allow_stdin": False}
    request = client.session.msg("execute_request", content, metadata={"cellId": cell.id})
    client.shell_channel.send(request)
    while True:
        message = client.get_iopub_msg(timeout=600)
        kind, said = message["msg_type"], message["content"]
        if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
            continue
        assert kind != "error", said
        display = said.get("transient", {}).get("display_id")
        if kind == "execute_input":
            cell.execution_count = said["execution_count"]
        elif kind == "update_display_data":
            displays[display].update(data=said["data"], metadata=said["metadata"])
        elif kind in ("stream", "display_data"):
            displays[display] = nbformat.v4.output_from_msg(message)
            cell.outputs.append(displays[display])
        elif said.get("execution_state") == "idle":
            return cell


def _peak(api: StandIn) -> int:
    assert {request.status for request in api.requests} == {200}, api.violations
    return max(request.tokens for request in api.requests if request.source == "agent")


def _parts(api: StandIn) -> str:
    parts = Counter[str]()
    for request in api.requests:
        if request.source != "agent":
            parts["side jobs"] += request.cost
            continue
        read = request.usage["cache_read_input_tokens"] * 0.10 / 1e6
        output = request.usage["output_tokens"] * 10 / 1e6
        parts.update({"reads": read, "writes": request.cost - read - output, "output": output})
    return ", ".join(f"{kind} {dollars:.3f}" for kind, dollars in parts.items())
