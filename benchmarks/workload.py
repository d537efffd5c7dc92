"""An analysis for the context benchmarks to act out: what the code prints, what the model says."""

import json
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memdir import MemoryDir
from tests.ladder.desk import Desk, table
from tests.memory.judge import judge
from tests.standin import Reply, Request, python, say

STEPS_PER_TURN = 10
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PROSE = "Revenue in the northern stores fell again in March, mostly through refunds (run-12). "
_CODE = "monthly = orders.groupby(['store', 'month'])['amount'].sum().reset_index(); "


@dataclass(frozen=True)
class Step:
    code_chars: int
    output: str


def prose(words: int) -> str:
    return " ".join(islice(cycle(_PROSE.split()), words))


def on_screen(output: str) -> str:
    """With no colours and with progress bars folded, so that both agents get the same text."""
    output = _COLOUR.sub("", output)
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n")).rstrip()


def load(data: Path | None, name: str) -> list[Step]:
    """`outputs-NAME.jsonl` in that folder, or else tables of about the same sizes."""
    if data is None:
        rng, (median, spread) = random.Random(0), {"typical": (4, 1.4), "heavy": (90, 0.6)}[name]
        rows = (round(median * rng.lognormvariate(0, spread)) for _ in range(200))
        return [Step(200, table(count, seed)) for seed, count in enumerate(rows)]
    lines = (data / f"outputs-{name}.jsonl").read_text("utf-8-sig").splitlines()
    saved = map(json.loads, filter(str.strip, lines))
    return [Step(each["code_chars"], on_screen(each["output"])) for each in saved]


def with_tables(steps: list[Step]) -> list[Step]:
    return [
        Step(step.code_chars, table(6000, number)[:100_000]) if number % 20 == 0 else step
        for number, step in enumerate(steps, 1)
    ]


def prompt(turn: int) -> str:
    return f"Now look at region {turn}: how did refunds change the revenue of its stores, and why?"


def turn_replies(steps: list[Step], turn: int) -> list[Reply]:
    """Ten calls, each as long as the real cell's source, and an answer."""
    replies = []
    for number in range(turn * STEPS_PER_TURN, (turn + 1) * STEPS_PER_TURN):
        length = steps[number % len(steps)].code_chars
        code = f"result_{number % 40} = show({number})  # " + _CODE * (length // len(_CODE) + 1)
        replies.append(python(code[: max(length, code.index("#"))], "Next, the monthly totals."))
    return [*replies, say(prose(120))]


def _recall(request: Request) -> Reply:
    """Every fourth region has a memory that bears on it."""
    region = int(re.findall(r"look at region (\d+)|$", request.text)[0] or 1)
    found = re.findall(rf"refunds-in-region-{region}-\w+", request.text)
    return say(json.dumps(found[:1] if region % 4 == 0 else []))


def side_replies() -> dict[str, Any]:
    sections = {"Current State": 120, "Files and Functions": 150, "Worklog": 250}
    return {
        "notes": say("\n".join(f"# {title}\n{prose(n)}" for title, n in sections.items())),
        "compact": say(f"<analysis>{prose(300)}</analysis><summary>{prose(900)}</summary>"),
        "rules": say("NONE"),
        "recall": _recall,
        "extract": say("{}"),
        "judge": judge(),
    }


def add_memories(folder: Path) -> None:
    """A dozen, so that the index and recall are on the bill."""
    memory = MemoryDir(folder)
    for region in range(12):
        memory.add(f"Region {region}. {prose(40)}", name=f"Refunds in region {region}")


@contextmanager
def seated(api: Any, steps: list[Step], **settings: Any) -> Iterator[Desk]:
    with TemporaryDirectory() as folder, Desk(api, Path(folder), **settings) as desk:
        add_memories(desk.project.memory)
        desk.kernel.give(show=lambda number: print(steps[number % len(steps)].output))
        yield desk
