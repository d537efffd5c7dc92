"""When a turn ends, its answer comes first and its steps fold into one line.

The cell's outputs are really replaced, so the fold is also there in a saved file and an export.
"""

import re
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass, field
from html import escape
from itertools import takewhile
from typing import Any, Literal

from ctx_kernel import markup
from ctx_kernel.answers.claims import CITATION
from ctx_kernel.context.wording import counted

Json = dict[str, Any]
Role = Literal["output", "step", "struck", "aside", "spent", "kept", "answer"]

RUN_KEY = "ctx_kernel_run"  # in the metadata of an output that stays in view
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OVERWRITTEN = re.compile(r"^.*\r(?!\n|$)", re.MULTILINE)
_QUOTED_RUNS = re.compile(r'<span [^>]*data-run="([^"]*)"')
_STREAM_CHARS = 10_000  # of each end of what a step printed
_TABLE_LINES = range(3, 31)
_TEXT = "margin: 4px 0 4px 13px; padding: 0; background: none; white-space: pre-wrap"


@dataclass(eq=False)
class Shown:
    role: Role
    run: str
    data: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    display_id: str = ""
    printed: str = ""
    stream: str = ""  # where it was printed: "stdout" or "stderr"


class Transcript:
    """The running cell's outputs. `role` and `run` are set just before each is shown."""

    def __init__(self) -> None:
        self.shown: list[Shown] = []
        self.role: Role = "output"
        self.run = ""

    def hear(self, kind: str, content: Json) -> None:
        display_id = (content.get("transient") or {}).get("display_id") or ""
        if kind == "stream":
            self._print(content["name"], content["text"])
        elif kind in ("display_data", "execute_result"):
            metadata = content.get("metadata") or {}
            self.shown.append(Shown(self.role, self.run, content["data"], metadata, display_id))
        elif kind == "update_display_data":
            for each in (x for x in self.shown if x.display_id == display_id):
                each.data, each.metadata = content["data"], content.get("metadata") or {}
                if each.role != "output" and self.role != "output":
                    each.role, each.run = self.role, self.run
        elif kind == "clear_output":  # A step clears only its own outputs, not earlier steps.
            while self.shown and self.shown[-1].role == "output":
                self.shown.pop()

    def folded(self, failed_runs: set[str]) -> list[Shown]:
        """Return the outputs in their folded order, or none if there is no answer or no step."""
        shown = [x for x in self.shown if x.role != "spent" and (x.printed or any(x.data.values()))]
        answers = [each for each in shown if each.role == "answer"]
        steps = [each for each in shown if each.role in ("step", "struck")]
        if not (answers and any(x.role in ("step", "struck", "aside") for x in shown)):
            return []
        cited = set(CITATION.findall(answers[-1].data.get("text/plain", "")))
        with_exhibits = [each.run for each in shown if _is_exhibit(each)]
        wanted = (cited & {each.run for each in steps} or set(with_exhibits[-1:])) - failed_runs
        exhibits = [x for x in shown if _is_live(x) or (_is_exhibit(x) and x.run in wanted)]
        # Raw text stays folded, unless the answer points to it and quotes none of its figures.
        quoted = " ".join(_QUOTED_RUNS.findall(answers[-1].data.get("text/html", ""))).split()
        raw = [x for x in exhibits if not (_is_live(x) or x.data.keys() - {"text/plain"})]
        pointed_to = [x for x in raw if x.run not in quoted][-1:]
        exhibits = [x for x in exhibits if x not in raw or x in pointed_to]
        at = shown.index(answers[-1])
        before, after = ([x for x in part if x.role == "kept"] for part in (shown[:at], shown[at:]))
        inside = [x for x in shown if x not in (*exhibits, *before, *after, answers[-1])]
        digests = {x.run: label.text for x in steps for label in markup.labels_of(x.data)}
        text = "\n".join(map(_plain, inside))
        html = "".join(_html(each, digests.get(each.run, "")) for each in inside)
        fold = Shown("kept", "", dict(markup.folded(_summary(steps, failed_runs), text, html)))
        moved = [_as_display(each, digests.get(each.run, "")) for each in exhibits]
        return [answers[-1], *moved, *before, fold, *after]

    def _print(self, stream: str, text: str) -> None:
        """Keep the two streams apart, so that a warning never becomes part of a table."""
        latest = takewhile(lambda each: each.stream, reversed(self.shown))
        if not (shown := next((each for each in latest if each.stream == stream), None)):
            self.shown.append(shown := Shown("output", self.run, stream=stream))
        whole = shown.printed + text
        if len(whole) > 2 * _STREAM_CHARS:
            gap = f"\n[… `%context show {self.run}` has the rest …]\n"
            whole = whole[:_STREAM_CHARS] + gap + whole[len(gap) - _STREAM_CHARS :]
        shown.printed = whole


def _is_exhibit(each: Shown) -> bool:
    """Whether the output is a chart or a table."""
    if each.printed:
        return each.stream == "stdout" and len(each.printed.splitlines()) in _TABLE_LINES
    lines = str(each.data.get("text/plain", "")).splitlines()
    is_rich = bool(each.data.keys() - {"text/plain"})
    return each.role == "output" and (is_rich or len(lines) in _TABLE_LINES)


def _is_live(each: Shown) -> bool:
    """Whether folding would break the output, as it would a widget or an interactive chart."""
    is_interactive = any(kind.startswith("application/") for kind in each.data)
    has_script = "<script" in str(each.data.get("text/html", ""))
    is_vector = "image/svg+xml" in each.data
    return each.role == "output" and bool(
        each.display_id or is_interactive or has_script or is_vector
    )


def _as_display(each: Shown, digest: str) -> Shown:
    data = {"text/plain": _plain(each)} if each.printed else each.data
    metadata = each.metadata | {RUN_KEY: each.run, markup.STEP_KEY: digest}
    return Shown("output", each.run, data, metadata, each.display_id)


def _summary(steps: list[Shown], failed_runs: set[str]) -> str:
    kinds = Counter(
        "not run" if x.role == "struck" else "failed" if x.run in failed_runs else "ran"
        for x in steps
    )
    ran = kinds["ran"] + kinds["failed"]
    parts = [counted(ran, "step")] if ran else []
    parts += [f"{counted(kinds['failed'], 'error')} on the way"] if kinds["failed"] else []
    parts += [f"{kinds['not run']} not run"] if kinds["not run"] else []
    return ", ".join(parts) or "What it looked at"


def _plain(each: Shown) -> str:
    text = each.printed or str(each.data.get("text/plain", ""))
    return _OVERWRITTEN.sub("", _COLOUR.sub("", text)).rstrip()


def _html(each: Shown, digest: str) -> str:
    """Only our own HTML goes in, since a step's could close the fold or restyle the rest."""
    kind = next((kind for kind in ("image/png", "image/jpeg") if kind in each.data), None)
    if each.role != "output" and (ours := each.data.get("text/html")):
        return str(ours)
    if each.role == "output" and kind:
        image = each.data[kind]
        encoded = b64encode(image).decode() if isinstance(image, bytes) else image
        return f'<img src="data:{kind};base64,{escape(encoded)}" alt="A plot">'
    # A report finds here what each step printed, and which of that is a warning.
    origin = f' data-step="{digest}" data-stream="{each.stream or "stdout"}"'
    return f'<pre style="{_TEXT}"{origin * (each.role == "output")}>{escape(_plain(each))}</pre>'
