"""How many of a strong model's figures are traced, and how many false ones would be.

python -m benchmarks.figures [development | held_out] [--list]

Numbers are counted on the rendered page, by this file's own pattern, so one that the checker
overlooks counts as not traced. Only years, run ids and code are left out. Each file of cases is one
session, so the outputs of earlier cases are there to match by chance.
"""

import random
import re
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bs4 import BeautifulSoup

from ctx_kernel.agent import checks
from ctx_kernel.answers import rendering
from ctx_kernel.context.tokens import Meter
from ctx_kernel.journal.records import Prompted
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import printed

_NUMBER = r"(?!(?:1[5-9]|20)\d\d(?![\d%]|[.,]\d))(?<![\d.,])\d+(?:[.,\u202f\u00a0]\d+| \d{3}\b)*"
_IN_ANSWER = re.compile(rf"\{{\{{([^:}}]*).*?\}}\}}|`.*?`|run-\d+|^\d+\. |({_NUMBER})", re.M)
_OPERAND = re.compile(r"(?<![\d.e-])(?!10*(?![\d.]))\d+(?:\.\d+)?(?![\d.e])|(?<=[ (]-)\d+\.\d+")
_MILLION = {"de": " Mio.", "es": " millones", "zh": "万", "ja": "万", "en_IN": " lakh"}
_MOST_RETURNED, _LEAST_TRACED, _MOST_FOOLED = 0.02, 0.9, 0.03


class Shown(NamedTuple):
    text: str
    state: str  # "traced", "marked", or "plain" if it has neither a source nor a mark
    context: str


def answers(half: str) -> Iterator[tuple[Session, str]]:
    for file in sorted(Path(__file__).parent.glob(f"figures_{half}*.toml")):
        with TemporaryDirectory() as path:
            folder = SessionFolder(Path(path))
            folder.outputs.mkdir()
            session = Session(folder, "kernel", Meter(), print)
            for case in tomllib.loads(file.read_text("utf-8"))["case"]:
                session.record(Prompted(case["question"]))
                for run in case["run"]:
                    session.record_run("agent", "", run["code"], [printed(run["output"])])
                yield session, case["answer"]


def numbers_shown(session: Session, answer: str) -> list[Shown]:
    html = rendering.shown(session, answer, lambda run: "")["text/html"]
    shown = []
    for text in BeautifulSoup(html, "html.parser").div.find_all(string=True):
        style, title = text.parent.get("style", ""), text.parent.get("title", "")
        has_source = title and not title.startswith(("From the question", "A year"))
        state = "marked" if "underline" in style else "traced" if has_source else "plain"
        if text.parent.name not in ("a", "code"):
            numbers = re.findall(f"{_NUMBER}|not worked out", text)
            shown += [Shown(x, state, f"{text.strip()[:60]!r} {title[:200]!r}") for x in numbers]
    return shown


def places(answer: str) -> Iterator[tuple[str, int, int]]:
    """Yield each typed number, and each number in a sum but for 1, 100 and the like."""
    for found in _IN_ANSWER.finditer(answer):
        if found[2]:
            yield "typed", *found.span()
        for operand in _OPERAND.finditer(found[1] or ""):
            yield "operand", found.start(1) + operand.start(), found.start(1) + operand.end()


def falsified(kind: str, number: str, after: str, answer: str, rng: random.Random) -> dict:
    """Spoil a number in three ways. Its separators stay where they are."""
    digits = re.sub(r"\D", "", number)

    def written(new: str) -> str:
        left = list(new.zfill(len(digits)))
        ending = [left.pop() if x.isdigit() else x for x in reversed(number)]
        return "".join([*left, *reversed(ending)]).lstrip("0") if left else "".join(ending[::-1])

    factor = rng.uniform(1.1, 1.5) ** rng.choice([1, -1])
    scaled = round(int(digits) * factor)
    at = rng.randrange(len(digits) - len(digits.lstrip("0") or "0"), len(digits))
    other = rng.choice([x for x in "123456789" if x != digits[at]])
    locale = re.search(r"locale:(en_IN|\w\w)", answer)
    if kind == "operand":
        larger = f"{Decimal(number).scaleb(rng.choice([-3, -1, 1, 3])):f}"
    elif re.match(r"\s?(?:[%万億亿]|[Mm]il|Mio|lakh|crore|thousand)", after) or rng.random() < 0.5:
        moved = re.sub(r"([.,])(\d)(?=\d?$|\d{3})", r"\2\1", number).rstrip(".,")
        larger = re.sub(r"^0(?=\d)", "", moved) if moved != number else f"{number}0"
        if larger == f"{number}0" and not number.isdigit():
            larger = f"{number}{number[-4]}000" if number[0] != "0" else number[2:]
    else:
        larger = number + _MILLION.get(locale and locale[1], " million")
    return {
        "off by a factor of 1.1 to 1.5": written(str(scaled + (scaled == int(digits)))),
        "one digit changed": written(digits[:at] + other + digits[at + 1 :]),
        "another magnitude": larger,
    }


def measure(half: str, lists: bool) -> bool:
    rng, returned, true, false = random.Random(0), [], Counter(), defaultdict(Counter)
    for session, answer in answers(half):
        returned.append(bool(checks.flaw_in(session, answer, [])))
        shown = numbers_shown(session, answer)
        true.update(x.state for x in shown)
        for each in (x for x in shown if lists and x.state != "traced"):
            print("true:", *each)
        for kind, start, end in places(answer):
            # A long number in its place shows which of the page's numbers it is.
            probed = numbers_shown(session, f"{answer[:start]}987654321{answer[end:]}")
            pairs = enumerate(zip(shown, probed, strict=False))
            if (at := next((n for n, (x, y) in pairs if x.text != y.text), None)) is None:
                continue
            for how, wrong in falsified(kind, answer[start:end], answer[end:], answer, rng).items():
                now = numbers_shown(session, answer[:start] + wrong + answer[end:])
                if len(now) == len(shown):  # Else it has turned into a year.
                    false[f"{kind}, {how}"][now[at].state] += 1
                    if lists and now[at].state == "traced":
                        print("false:", answer[start:end], "→", wrong, now[at].context)
    fooled = sum(false.values(), Counter())
    print(f"{half}: {sum(returned)} of {len(returned)} answers sent back")
    for name, counts in {"true": true, "falsified": fooled, **dict(sorted(false.items()))}.items():
        states = (f"{counts[x]} {x} ({counts[x] / counts.total():.1%})" for x in sorted(counts))
        print(f"  {name}: of {counts.total()}, {', '.join(states)}")
    return (
        sum(returned) <= _MOST_RETURNED * len(returned)
        and true["traced"] >= _LEAST_TRACED * true.total()
        and fooled["traced"] <= _MOST_FOOLED * fooled.total()
    )


if __name__ == "__main__":
    halves = [x for x in sys.argv[1:] if x != "--list"] or ["development", "held_out"]
    met = [measure(half, "--list" in sys.argv) for half in halves]
    sys.exit(not all(met))
