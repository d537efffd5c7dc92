"""The session that cost.py puts every agent through: the user's part and the model's."""

import base64
import io
import random
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PIL import Image

from benchmarks import workload
from benchmarks.workload import STEPS_PER_TURN, Step
from tests.standin import Reply, Request, StandIn, call
from tests.standin.prompt import inside

TURNS = 20
STEP_SECONDS = 10
PAGE_CHARS = 32_000  # the most that one reading brings back
_PREVIEW = re.compile("<persisted-output|^Tool result too large")


def _a_persons_pauses() -> list[float]:
    """From 1 to 30 minutes, even on a log scale, and a night half way."""
    pauses = [60 * 30 ** (n / (TURNS - 3)) for n in range(TURNS - 2)]
    random.Random(0).shuffle(pauses)
    return [0, *pauses[: TURNS // 2 - 1], 15 * 3600, *pauses[TURNS // 2 - 1 :]]


# The seconds before each prompt.
PACES = {"1 min": [60.0] * TURNS, "10 min": [600.0] * TURNS, "a person's": _a_persons_pauses()}


@dataclass(frozen=True)
class Analysis:
    """`show(n)` prints `outputs[n]`, or draws a plot where that is None."""

    steps: list[Step]
    outputs: list[str | None]
    cells: list[list[int]]  # for each turn, what the user shows before the prompt

    @classmethod
    def of(cls, steps: list[Step], typical: list[Step]) -> "Analysis":
        """The user runs two cells before each prompt, and draws before every other one."""
        outputs: list[str | None] = [step.output for step in steps]
        own = iter(random.Random(0).sample(typical, 2 * TURNS))
        cells = []
        for turn in range(TURNS):
            new = [next(own).output, next(own).output, *[None] * (turn % 2 == 0)]
            cells.append(list(range(len(outputs), len(outputs) + len(new))))
            outputs += new
        return cls(steps, outputs, cells)

    def needed_again(self, percent: int) -> set[int]:
        """Spread evenly over the sizes, so that no agent is lucky in the draw."""
        ranked = sorted(range(len(self.outputs)), key=lambda n: len(self.outputs[n] or ""))
        return {n for rank, n in enumerate(ranked) if (rank * percent + 50) % 100 < percent}


def plot() -> str:
    """A PNG of Matplotlib's default size, in base64."""
    Image.new("RGB", (640, 480), "teal").save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()


class Model:
    """Takes the scripted steps, and reads an output that it needs whenever it lacks it.

    That is once if it arrives as a preview, and once when it is cleared or summarised away. Each
    reading takes a request. It goes by what the request shows, so it treats all agents alike.
    """

    def __init__(
        self, api: StandIn, analysis: Analysis, percent: int, wait: Callable[[float], None]
    ) -> None:
        self.readings = 0
        self._analysis, self._wait = analysis, wait
        self._unseen = analysis.needed_again(percent)
        self._replies = deque[Reply]()
        self._to_read = deque[tuple[str, bool]]()  # a run, and whether to watch the copy
        self._watched: dict[str, tuple[str, Any]] = {}  # by call: its run, and what it showed
        self._copy_of = ""
        self._side = workload.side_replies()
        api.defaults |= self._side | {"agent": self._answer}

    def begin(self, turn: int) -> None:
        assert not self._replies, "the last turn ended early"
        self._replies += workload.turn_replies(self._analysis.steps, turn)
        assert len(self._replies) == STEPS_PER_TURN + 1

    def _answer(self, request: Request) -> Reply:
        if not request.body.get("tools"):  # deepagents' summariser, which names no source
            request.source = "compact"
            return self._side["compact"]
        self._wait(STEP_SECONDS)
        self._look(request)
        if not self._to_read:
            return self._replies.popleft()
        run, watch = self._to_read.popleft()
        self._copy_of = run if watch else ""
        self.readings += 1
        return call("read_output", {"id": run, "limit": PAGE_CHARS})

    def _look(self, request: Request) -> None:
        blocks = [block for message in request.seen for block in message["content"]]
        code = {x["id"]: x["input"].get("code", "") for x in blocks if x["type"] == "tool_use"}
        shown = {
            block["tool_use_id"]: [part.get("text", "") for part in inside(block)]
            for block in blocks
            if block["type"] == "tool_result"
        }
        if self._copy_of:
            copy = request.results[-1]["tool_use_id"]
            self._watched[copy], self._copy_of = (self._copy_of, shown[copy]), ""
        for id, (run, content) in list(self._watched.items()):
            if shown.get(id) != content:
                self._to_read.append((run, False))
                del self._watched[id]
        for id, content in shown.items():
            text = "".join(content)
            found = re.search(r"show\((\d+)\)", code[id] or text[:200])
            if found and (number := int(found[1])) in self._unseen:
                self._unseen.remove(number)
                named = re.match(r"run-\d+", text)
                run = named[0] if named else f"run-{number}"
                if _PREVIEW.search(text):
                    self._to_read.append((run, True))
                else:
                    self._watched[id] = run, content
