"""What recalling findings adds to a prompt: python -m benchmarks.findings [NOTEBOOKS]

A real kernel makes one notebook of ten answers, with its journal. The project gets copies of both,
each with ids and words of its own. Each prompt is about notebooks that no earlier one has opened.
"""

import random
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from ctx_kernel.journal.file import Journal
from tests.conftest import environment_for, quiet_side_jobs
from tests.kernels import Kernel
from tests.standin import StandIn, python, say

TIMER = """
import time, ctx_kernel.plugins.findings.plugin as plugin
_times, _recall = [], plugin.RecallingFindings.before_prompt
def _timed(*given):
    started = time.perf_counter()
    _recall(*given)
    _times.append(time.perf_counter() - started)
plugin.RecallingFindings.before_prompt = _timed
"""


def make_first(api: StandIn, project: Path, environment: dict[str, str]) -> None:
    (project / "sold.json").write_text(str(list(range(1000))))
    kernel = Kernel(project / "COPY.ipynb", environment)
    kernel.run("import json\nsold = json.load(open('sold.json'))")
    for number in range(10):
        answer = "The revenue of WORD is up, and mostly in the north. " * 8
        api.script(python(f"print(sold[:{100 + number}])"), say(answer))
        kernel.run(f"%agent How is the revenue of WORD in region {'abcdefghij'[number]}?")
    kernel.save()
    kernel.kill()


def copy_first(project: Path, words: list[str]) -> None:
    [session] = (project / ".ctx" / "sessions").iterdir()
    for number, word in enumerate(words):

        def renamed(value: object, number: int = number, word: str = word) -> object:
            if isinstance(value, dict):
                return {key: renamed(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(renamed, value))
            if not isinstance(value, str):
                return value
            text = re.sub(r"\b([\da-f]{12}7[\da-f]{15})[\da-f]{4}\b", rf"\g<1>{number:04}", value)
            return text.replace("WORD", word).replace("COPY", word)

        copy = shutil.copytree(session, session.with_name(word))
        journal = Journal(copy / "journal.jsonl", print)
        journal.replace_all([type(x)(**renamed(vars(x))) for x in journal.records])
        (copy / "session.json").write_text(renamed((copy / "session.json").read_text()))
        (project / f"{word}.ipynb").write_text(renamed((project / "COPY.ipynb").read_text()))


def main(count: int) -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfghklmnprtvz", k=7)) for _ in range(count - 1)]
    with tempfile.TemporaryDirectory() as scratch, StandIn() as api:
        quiet_side_jobs(api)
        (project := Path(scratch, "project")).mkdir()
        environment = environment_for(api, Path(scratch, "home"))
        make_first(api, project, environment)
        copy_first(project, words)
        kernel = Kernel(project / "new.ipynb", environment)
        kernel.run(TIMER)
        for _ in range(11):
            api.script(say("Noted."))
            cell = kernel.run(f"%agent Compare the revenue of {' '.join(chance.sample(words, 3))}.")
            assert "Recalled findings" in cell.text, cell.text
        assert "No change seen" in [x for x in api.requests if x.source == "agent"][-1].text
        first, *later = map(float, kernel.value("list(_times)").strip("[]").split(","))
        kernel.kill()
    print(f"{count} notebooks: {first:.2f} s at the first prompt")
    print(f"later prompts: median {statistics.median(later):.3f} s, longest {max(later):.3f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
