"""What 200 steps in 20 turns cost: python -m benchmarks.cost [DATA] [--peer PYTHON]

DATA is a folder with outputs-typical.jsonl and outputs-heavy.jsonl, whose lines hold `output` and
`code_chars`; without it, outputs are generated. Every agent gets the same scripted model from the
same stand-in, which bills each request, side jobs and cache writes included. Nothing here measures
the quality of answers.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.cost_agents import Outcome, PeerSettings, ctx_kernel, deepagents
from benchmarks.cost_script import PACES, Analysis

# Like ctx-kernel, it previews an output of over 4,000 characters. Its default is 80,000.
PEER_SETTINGS = [
    *(PeerSettings(window, 0, 1000) for window in (25_000, 40_000, 60_000, 1_000_000)),
    PeerSettings(1_000_000, 20_000, 1000),
]
STEADY, *SLOWER = PACES
CASES = [(STEADY, 0), (STEADY, 10), (STEADY, 30), *((pace, 10) for pace in SLOWER)]


class Runs:
    """Each takes up to a minute, so none is made twice."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        lines = file.read_text().splitlines() if file and file.exists() else []
        self._done = dict(map(json.loads, lines))

    def get(self, key: str, run: Callable[[], dict[str, Outcome]]) -> dict[str, Outcome]:
        if key not in self._done:
            self._done[key] = {pace: asdict(outcome) for pace, outcome in run().items()}
            if self._file:
                with self._file.open("a") as file:
                    print(json.dumps([key, self._done[key]]), file=file)
        return {pace: Outcome(**outcome) for pace, outcome in self._done[key].items()}


def report(name: str, outcome: Outcome, ours: Outcome | None = None) -> None:
    ratio = f"  ours / this {ours.dollars / outcome.dollars:.2f}" if ours else ""
    print(
        f"  {name:<20}${outcome.dollars:.3f}  peak {outcome.peak:>7,}  "
        f"{outcome.readings:>2} read again{ratio}\n      {outcome.detail}",
        flush=True,
    )


def compare(name: str, analysis: Analysis, options: argparse.Namespace, runs: Runs) -> None:
    def product(who: str, python: str, pace: str, percent: int, slides: bool = False) -> Outcome:
        def run() -> dict[str, Outcome]:
            return {pace: ctx_kernel(python, analysis, percent, pace, slides)}

        return runs.get(f"{who} {name} {percent} {pace}", run)[pace]

    def peer(settings: PeerSettings, pace: str, percent: int) -> Outcome:
        run = partial(deepagents, options.peer, analysis, percent, settings)
        return runs.get(f"peer {name} {percent} {settings}", run)[pace]

    for pace, percent in CASES:
        print(f"{name}, pauses of {pace}, {percent}% read again")
        report("ctx-kernel", ours := product("ours", sys.executable, pace, percent))
        if options.peer:
            tries = (peer(settings, pace, percent) for settings in PEER_SETTINGS)
            report("deepagents", min(tries, key=lambda outcome: outcome.dollars), ours)
        if options.release and pace == "10 min":
            report("the release", product("release", options.release, pace, percent), ours)
        if (pace, percent) == (STEADY, 10):
            report("if clearing slides", product("sliding", sys.executable, pace, percent, True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--peer", metavar="PYTHON", help="has deepagents 0.7.32")
    parser.add_argument("--release", metavar="PYTHON", help="has an earlier ctx-kernel, and pandas")
    parser.add_argument("--keep", metavar="FILE", type=Path, help="holds results to go on from")
    options = parser.parse_args()
    runs, typical = Runs(options.keep), workload.load(options.data, "typical")
    for name in ("typical", "heavy"):
        compare(name, Analysis.of(workload.load(options.data, name), typical), options, runs)


if __name__ == "__main__":
    main()
