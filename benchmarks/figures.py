"""How many false figures the check catches, and how many true ones it marks.

python -m benchmarks.figures [development] [held_out]
"""

import random
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import figures_runs
from ctx_kernel.answers import evidence
from ctx_kernel.answers.claims import CITATION
from ctx_kernel.answers.figures import figures_in
from ctx_kernel.context.tokens import Meter
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import printed

HALVES = ("development", "held_out")
_TRUE, _CATCHABLE = ("true", "true, worked out"), ("invented", "miscited")
_LEAST_CAUGHT, _MOST_MARKED = 0.9, 0.02


@contextmanager
def analysis() -> Iterator[Session]:
    """One session that holds all the runs."""
    with TemporaryDirectory() as path:
        folder = SessionFolder(Path(path))
        folder.outputs.mkdir()
        session = Session(folder, "kernel", Meter(), print)
        for code, output in zip(figures_runs.CODE, figures_runs.outputs().values(), strict=True):
            session.record_run("agent", "", code, [printed(output)])
        yield session


def spoiled(session: Session, claims: list[str]) -> dict[str, list[str]]:
    """False claims that nobody chose: a true one with another run, or with another number."""
    rng, recited, altered = random.Random(0), [], []
    for claim in claims:
        if len(cited := set(CITATION.findall(claim))) == 1:
            recited += [CITATION.sub(x, claim) for x in session.view.runs if x not in cited]
        for digits in re.finditer(r"(?<![\w.,-])\d+(?:\.(\d+))?(?![\d,-]|\.\d)", claim):
            if digits.start() not in {figure.start for figure in figures_in(claim)}:
                continue
            for _ in range(5):
                value = float(digits[0]) * rng.uniform(1.1, 1.5) ** rng.choice([1, -1])
                if (other := f"{value:.{len(digits[1] or '')}f}") != digits[0]:
                    altered.append(claim[: digits.start()] + other + claim[digits.end() :])
    return {"cited to each other run": recited, "one figure off by a factor of 1.1 to 1.5": altered}


def measure(session: Session, half: str) -> bool:
    """A claim counts as marked if any of its figures is."""
    kinds = tomllib.loads(Path(__file__).with_name(f"figures_{half}.toml").read_text("utf-8"))
    marked = {}
    print(half)
    for kind, claims in kinds.items():
        failures = {claim: evidence.trace(session, claim)[1] for claim in claims}
        marked[kind] = sum(map(bool, failures.values()))
        print(f"  {kind}: {marked[kind]} of {len(claims)} marked")
        for claim, figures in failures.items():
            if kind in (_TRUE if figures else _CATCHABLE):
                print(f"    {claim!r} {'; '.join(figures)}")
    caught, wronged = (
        sum(marked[kind] for kind in group) / sum(len(kinds[kind]) for kind in group)
        for group in (_CATCHABLE, _TRUE)
    )
    print(f"  caught {caught:.1%} of invented and miscited, marked {wronged:.1%} of true")
    for kind, claims in spoiled(session, kinds["true"]).items():
        failed = sum(bool(evidence.trace(session, claim)[1]) for claim in claims)
        print(f"  {kind}: {failed} of {len(claims)} marked ({failed / len(claims):.1%})")
    return caught >= _LEAST_CAUGHT and wronged <= _MOST_MARKED


if __name__ == "__main__":
    with analysis() as session:
        met = [measure(session, half) for half in sys.argv[1:] or HALVES]
    sys.exit(not all(met))
