"""How long a user waits, and how that grows with size: python -m benchmarks.latency

Real kernels, started afresh against the stand-in, which answers at once. Linux only.
Work is given as the CPU time of the kernel, which other programs disturb less than the clock.
"""

import argparse
import os
import signal
import statistics
import tempfile
import time
import uuid
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import nbformat
import psutil
from jupyter_client.manager import start_new_kernel

from memdir import MemoryDir
from tests.conftest import environment_for, quiet_side_jobs
from tests.standin import Fault, StandIn, call, python, say

WARM_UP = "get_ipython().magics_manager.registry['AgentMagics'].loader.warm_up()"
PLOT = """import io, matplotlib.pyplot as plt, numpy as np, IPython.display
plt.plot(np.random.rand(100)); plt.savefig(png := io.BytesIO()); plt.close()
plot = IPython.display.Image(png.getvalue())"""
TABLE = """import numpy as np, pandas as pd
chance, rows = np.random.default_rng(0), {rows}
table = pd.DataFrame({{f"x{{n}}": chance.random(rows) for n in range(10)}})
table["day"] = pd.to_datetime(chance.integers(0, 10**9, rows), unit="s")
table["store"] = pd.array([f"store {{n}}" for n in range(1000)]).take(chance.integers(0, 999, rows))
"""


def id_of(place):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(place)))


class Seat:
    def __init__(self, client, process, folder):
        self._client, self.process, self.folder = client, process, folder

    def run(self, code, hear=lambda message: None):
        started = time.perf_counter()
        self._client.execute_interactive(code, output_hook=hear, timeout=600)
        return time.perf_counter() - started

    def run_all(self, sources):
        """As JupyterLab sends them: at once, and each with its cell's id."""
        for place, source in sources:
            content = {"code": source, "silent": False, "store_history": True}
            metadata = {"cellId": id_of(place), "deletedCells": []}
            request = self._client.session.msg("execute_request", content, metadata=metadata)
            self._client.shell_channel.send(request)
        self.run("")

    def cost_of(self, code):
        """Seconds of CPU, and the MiB by which it raised the peak."""
        before, started, kinds = self._peak_mib(), self.cpu(), set()
        self.run(code, lambda message: kinds.add(message["msg_type"]))
        assert "error" not in kinds, "a refusal would be timed in place of the work"
        return self.cpu() - started, self._peak_mib() - before

    def cpu(self):
        return sum(self.process.cpu_times()[:4])

    def _peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def seated(api, checkout=None, kernel_name="ctx", folder=None):
    """`checkout` has the release to run, if not this one."""
    with tempfile.TemporaryDirectory() as temporary:
        (folder := folder or Path(temporary, "project")).mkdir(exist_ok=True)
        environment = environment_for(api, Path(temporary, "home"))
        if not (folder / "a.ipynb").exists():  # else the first prompt asks about private tags
            nbformat.write(nbformat.v4.new_notebook(), folder / "a.ipynb")
        environment |= {"JPY_SESSION_NAME": str(folder / "a.ipynb")}
        environment |= {"CTX_KERNEL_MEMORY_LEARNING": "private"}
        environment |= {"PYTHONPATH": str(checkout.resolve())} if checkout else {}
        manager, client = start_new_kernel(kernel_name=kernel_name, cwd=folder, env=environment)
        try:
            yield Seat(client, psutil.Process(manager.provisioner.pid), folder)
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def first_prompt(api, checkout, before=""):
    """In a saved notebook whose project has a memory. It takes one step."""
    with seated(api, checkout) as seat:
        long_notebook(seat, 10)
        many_memories(seat, 0)
        seat.run(before)
        api.script(python("print(1)"))
        return seat.cost_of("%agent Are the amounts right?")[0]


def importing_the_sdk(api):
    with seated(api) as seat:
        return seat.cost_of("import anthropic")[0]


def waits(api, checkout):
    with seated(api, checkout) as seat:
        shown, started = [], time.perf_counter()

        def note(message):
            if message["msg_type"] == "display_data":
                shown.append(time.perf_counter() - started)

        seat.run("%agent Hello.", note)
        later = seat.run("%agent Hello again.")
        api.script(*(python(f"print({n})") for n in range(20)))
        step = (seat.run("%agent Count.") - later) / 20
        stops = [
            interrupted(api, seat, reply)
            for reply in (
                Fault.stall("Now"),
                python("print('No' + 'w'); __import__('time').sleep(99)"),
            )
        ]
    return shown[0], later, step, *stops


def interrupted(api, seat, reply):
    sent = []

    def interrupt(message):
        if not sent and "Now" in str(
            message["content"].get("data") or message["content"].get("text")
        ):
            sent.append(time.perf_counter())
            os.kill(seat.process.pid, signal.SIGINT)

    api.script(reply)
    seat.run("%agent --fresh Wait.", interrupt)
    return time.perf_counter() - sent[0]


def large_output(seat, size):
    seat.run(f"for _ in range({size}): print('12345,abc\\n' * 100_000, flush=True)")


def many_plots(seat, size):
    seat.run(PLOT)
    seat.run_all((n, f"display(*[plot] * 5)  # {n}") for n in range(size // 5))


def many_runs(seat, size):
    """Fifty cells that each build on the last, run over and over."""
    seat.run("x0 = 0")
    seat.run_all((n % 50, f"x{n % 50 + 1} = x{n % 50} + 1; x0 += 1") for n in range(size))


def all_cells_run(seat, size):
    sources = [f"x{n % 200} = {n}; print(x0)" for n in range(size)]
    cells = [nbformat.v4.new_code_cell(source, id=id_of(n)) for n, source in enumerate(sources)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), seat.folder / "a.ipynb")
    seat.run_all(enumerate(sources))


def long_notebook(seat, size):
    output = nbformat.v4.new_output("stream", text="12345,abc\n" * 100)
    cells = [nbformat.v4.new_code_cell(f"show({n})", outputs=[output]) for n in range(size)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), seat.folder / "a.ipynb")


def many_memories(seat, size):
    MemoryDir(seat.folder / "agent-memory").add("Amounts are in cents.")
    for n in range(size):
        (seat.folder / f"agent-memory/m{n}.md").write_text(f"Store {n} is ready in spring. " * 20)


def next_prompts(prepare, api, checkout, size):
    """The two prompts after it has appeared, in a kernel that has had a turn."""
    with seated(api, checkout) as seat:
        seat.run("%agent Hello.")
        prepare(seat, size)
        first = seat.cost_of("%agent Is the store ready?")
        return *first, min(seat.cost_of(f"%agent Is store {n} ready?")[0] for n in range(3))


def large_table(api, checkout, megabytes):
    with seated(api, checkout) as seat:
        seat.run(TABLE.format(rows=megabytes * 10_000))
        seat.run("import narwhals")
        seat.run("%agent Hello.")
        api.script(call("inspect_variable", {"name": "table"}))
        return seat.cost_of("%agent Profile the table.")


def long_prompt(api, checkout, words):
    with seated(api, checkout) as seat:
        seat.run("%agent Hello.")
        return seat.cost_of("%%agent\n" + "Always count the stores first. " * (words // 5))


def long_replay(api, checkout, steps):
    with tempfile.TemporaryDirectory() as name:
        cells = [nbformat.v4.new_code_cell(x) for x in ("%agent Hello.", "%agent Count.")]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), Path(name, "a.ipynb"))
        with seated(api, checkout, folder=Path(name)) as seat:
            seat.run(f"%config CtxKernel.max_steps = {steps + 1}")
            seat.run("%agent Hello.")
            api.script(*(python(f"print({n}, 'abc' * 300)") for n in range(steps)))
            seat.run("%agent Count.")
        with seated(api, checkout, folder=Path(name)) as seat:
            seat.run("%agent Hello.")
            asked = len(api.requests)
            cost = seat.cost_of("%agent Count.")
            assert all(request.source != "agent" for request in api.requests[asked:])
            return cost


GROWTH = {
    "output": ("MB of output", partial(next_prompts, large_output), 10),
    "plots": ("plots", partial(next_prompts, many_plots), 50),
    "cells": ("saved cells", partial(next_prompts, long_notebook), 200),
    "run-all": ("cells in a Run All", partial(next_prompts, all_cells_run), 200),
    "runs": ("runs", partial(next_prompts, many_runs), 200),
    "memories": ("memories", partial(next_prompts, many_memories), 500),
    "table": ("MB of table to profile", large_table, 100),
    "words": ("words in the prompt", long_prompt, 2000),
    "replay": ("steps replayed", long_replay, 20),
}
PARTS = ["first", "waits", *GROWTH]


def report_first(api, checkout):
    kinds = {"first prompt": ""} | ({} if checkout else {"the same, warmed up": WARM_UP})
    rounds = [
        (importing_the_sdk(api), *(first_prompt(api, checkout, x) for x in kinds.values()))
        for _ in range(5)
    ]
    sdk, *others = map(statistics.median, zip(*rounds, strict=True))
    for name, seconds in zip(kinds, others, strict=True):
        print(f"{name}: {seconds:.2f} s of CPU, {seconds / sdk:.2f} times importing the SDK")


def report_waits(api, checkout):
    samples = [waits(api, checkout) for _ in range(5)]
    names = ["first sign of life", "later prompt", "a step"]
    names += ["interrupt in a stream", "interrupt in code"]
    for name, times in zip(names, zip(*samples, strict=True), strict=True):
        print(f"{name}: {statistics.median(times) * 1000:.0f} ms")


def report_growth(api, checkout, name, measure, usual):
    for size in (usual, 10 * usual):
        seconds, mib, *later = measure(api, checkout, size)
        line = f"{size:>6,} {name}: {seconds:.2f} s of CPU, peak memory up {mib:.0f} MiB"
        print(line + "".join(f"; later prompts {x:.2f} s" for x in later), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--checkout", type=Path, help="measure the release in this folder instead")
    arguments = parser.parse_args()
    with StandIn(keep_bodies=False) as api:
        quiet_side_jobs(api)
        api.defaults["agent"] = say("Done.")
        for part in arguments.only:
            if part in GROWTH:
                report_growth(api, arguments.checkout, *GROWTH[part])
            else:
                (report_first if part == "first" else report_waits)(api, arguments.checkout)


if __name__ == "__main__":
    main()
