"""What checking 1,000 source files adds to a prompt: python -m benchmarks.sources

Two notebooks take the same prompts in real kernels, and one of them has read the files. Each is
of 50 kB. Work is given as the CPU time of the kernel. Linux only.
"""

import statistics
import tempfile
from pathlib import Path

import nbformat

from benchmarks.latency import seated
from tests.conftest import quiet_side_jobs
from tests.standin import StandIn, python, say

FILES, PROMPTS = 1000, 9
READ = "import glob\nsize = sum(len(open(x).read()) for x in glob.glob('{}/*.csv'))"


def later_prompt(api, seat):
    """The median over prompts whose answers each rest on what was read."""
    costs = []
    for number in range(PROMPTS):
        api.script(python("print(size)"), say("Done."))
        costs.append(seat.cost_of(f"%agent Question {number}?")[0])
    return statistics.median(costs)


def measure(api, source):
    with tempfile.TemporaryDirectory() as temporary:
        (data := Path(temporary, "project", "data")).mkdir(parents=True)
        for number in range(FILES):
            (data / f"{number}.csv").write_text(f"{number:04}\n" * 10_000)
        cell = nbformat.v4.new_code_cell(READ.format(source))
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), data.parent / "a.ipynb")
        with seated(api, folder=data.parent) as seat:
            seat.run(cell.source)
            yield later_prompt(api, seat)
            (data / "0.csv").write_text("changed")
            yield later_prompt(api, seat)


def main():
    with StandIn(keep_bodies=False) as api:
        quiet_side_jobs(api)
        cases = "unchanged", "one changed"
        for case, few, many in zip(
            cases, [*measure(api, "none")], measure(api, "data"), strict=True
        ):
            added = (many - few) * 1000
            print(f"{FILES:,} files, {case}: +{added:.0f} ms on a prompt of {few * 1000:.0f} ms")


if __name__ == "__main__":
    main()
