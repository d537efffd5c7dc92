"""What the extension costs a user who is not asking the agent anything.

python -m benchmarks.overhead [--work] [CHECKOUT]

CHECKOUT is a folder with another release, to compare a cell's cost after the same steps.
"""

import argparse
import ast
import os
import statistics
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from jupyter_client.manager import start_new_kernel

from benchmarks.latency import seated
from tests.conftest import quiet_side_jobs
from tests.standin import StandIn, python, say

MIB = 2**20
STEPS, CELLS = 100, 1000
CHUNKED_PRINT = "for _ in range(200): print(('x' * 99 + '\\n') * 10_000, flush=True)"
SINGLE_PRINT = "print(('x' * 99 + '\\n') * 2_000_000, flush=True)"

PREPARE = """
import os, sqlite3, duckdb, numpy as np, pandas as pd
df = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (500_000, 4)), columns=list("abcd"))
os.makedirs("small", exist_ok=True)
paths = [f"small/{n}.txt" for n in range(1000)]
for path in paths:
    with open(path, "w") as file: file.write("a,b\\n1,2\\n")
lite, duck = sqlite3.connect(":memory:"), duckdb.connect()
lite.execute("create table t(a, b)"); duck.execute("create table t(a int, b int)");
"""
WORK = {
    "pandas: write, read and group a CSV": (
        "df.to_csv('big.csv'); pd.read_csv('big.csv').groupby('a').median().shape"
    ),
    "pandas: 1,000 small CSVs": "len([pd.read_csv(path) for path in paths])",
    "100,000 opens of small files": (
        "for path in paths * 100:\n    with open(path) as file: file.read()"
    ),
    "500,000 sqlite3 inserts": (
        "for n in range(500_000): lite.execute('insert into t values (?, ?)', (n, n))\n"
        "lite.rollback()"
    ),
    "3,000 DuckDB inserts": (
        "for n in range(3000): duck.execute('insert into t values (?, ?)', (n, n))"
    ),
    "10,000,000 calls of id()": "for n in range(10_000_000): id(n)",
}


@contextmanager
def kernel(folder):
    environment = os.environ | {"IPYTHONDIR": folder}
    manager, client = start_new_kernel(kernel_name="python3", cwd=folder, env=environment)

    def run(code, **expressions):
        reply = client.execute_interactive(
            code, user_expressions=expressions, output_hook=lambda message: None, timeout=600
        )["content"]
        assert reply["status"] == "ok", reply
        values = reply["user_expressions"].values()
        return [ast.literal_eval(value["data"]["text/plain"]) for value in values]

    try:
        yield run, psutil.Process(manager.provisioner.pid)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def load(folder):
    with kernel(folder) as (run, process):
        run("import time")
        before = process.memory_info().rss
        timed = "t = time.process_time()\n%load_ext ctx_kernel\nt = time.process_time() - t"
        [seconds] = run(timed, t="t")
        return seconds * 1000, (process.memory_info().rss - before) / MIB


def take_steps(api, seat):
    """Each changes a list and an array in place, so each leaves a snapshot."""
    seat.run("import numpy; rows, grid = [], numpy.zeros(1000)")
    for turn in range(STEPS // 10):
        api.script(*(python(f"rows.append({turn}); grid[{n}] += 1") for n in range(10)), say("OK."))
        seat.run(f"%agent Count on from {turn}.")
    seat.cost_of(f"assert len(rows) == {STEPS}")


def per_cell(checkout):
    """Milliseconds of CPU. The kernels take turns, so that drift cancels out."""
    with StandIn(keep_bodies=False) as api, ExitStack() as stack:
        quiet_side_jobs(api)
        seats = {"without us": stack.enter_context(seated(api, kernel_name="python3"))}
        seats["loaded"] = stack.enter_context(seated(api))
        used = {f"after {STEPS} steps": None} | ({str(checkout): checkout} if checkout else {})
        for name, folder in used.items():
            seats[name] = stack.enter_context(seated(api, folder))
            take_steps(api, seats[name])
        started = {name: seat.cpu() for name, seat in seats.items()}
        for _ in range(CELLS // 20):
            for seat in seats.values():
                for _ in range(20):
                    seat.run("1 + 1")
        return {name: (seat.cpu() - started[name]) * 1000 / CELLS for name, seat in seats.items()}


def real_work(rounds):
    """Seconds of CPU without us, and with us once the agent has taken a step. The least of each."""
    with StandIn(keep_bodies=False) as api, ExitStack() as stack:
        quiet_side_jobs(api)
        seats = [stack.enter_context(seated(api, kernel_name="python3"))]
        seats.append(stack.enter_context(seated(api)))
        api.script(python("open('a.txt', 'w').close()"), say("OK."))
        seats[1].cost_of("%agent Write a file.")
        for seat in seats:
            seat.cost_of(PREPARE)
        for name, code in WORK.items():
            times = [[seat.cost_of(code)[0] for seat in seats] for _ in range(rounds)]
            yield name, *map(min, zip(*times, strict=True))


def large_print(folder, code):
    """Our own allocations: the kernel's swings of hundreds of MiB would hide them in its RSS."""
    with kernel(folder) as (run, _):
        run("%load_ext ctx_kernel")
        run("%context")
        run("import tracemalloc; tracemalloc.start(25)")
        run(code)
        ours = (
            "sum(s.size for s in tracemalloc.take_snapshot().traces"
            " if any('ctx_kernel' in f.filename for f in list(s.traceback)[-4:]))"
        )
        [held] = run("", held=ours)
        run("tracemalloc.reset_peak(); base = tracemalloc.get_traced_memory()[0]")
        [storing] = run("%context", peak="tracemalloc.get_traced_memory()[1] - base")
        return held / MIB, storing / MIB


def peak_while_printing(folder, code, loaded):
    with kernel(folder) as (run, _):
        run("%load_ext ctx_kernel" * loaded)
        run("import tracemalloc; tracemalloc.start()")
        return run(code, peak="tracemalloc.get_traced_memory()[1]")[0] / MIB


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", nargs="?", type=Path)
    parser.add_argument("--work", action="store_true", help="time only the cells of real work")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    checkout = options.checkout
    for name, bare, loaded in real_work(options.rounds):
        print(f"{name}: {bare:.2f} s without us, {loaded / bare - 1:+.1%} with", flush=True)
    if options.work:
        return
    with tempfile.TemporaryDirectory() as folder:
        ms, mib = map(statistics.median, zip(*(load(folder) for _ in range(7)), strict=True))
        print(f"%load_ext, median of 7: {ms:.0f} ms of CPU, {mib:.1f} MiB")
        for name, ms in per_cell(checkout).items():
            print(f"A trivial cell, {name}: {ms:.2f} ms of CPU", flush=True)
        for name, code in (("one print", SINGLE_PRINT), ("200 prints", CHUNKED_PRINT)):
            bare, loaded = (peak_while_printing(folder, code, loaded) for loaded in (False, True))
            held, storing = large_print(folder, code)
            print(
                f"200 MB in {name}: peak {loaded:.0f} MiB with us, {bare:.0f} MiB without; "
                f"we hold {held:.1f} MiB afterwards, and need {storing:.1f} MiB to store it"
            )


if __name__ == "__main__":
    main()
