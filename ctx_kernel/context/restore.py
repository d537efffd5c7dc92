"""What comes back after any compaction, by rule, whatever the summary left out."""

import re
from collections.abc import Iterable
from typing import Literal

from ctx_kernel.context import variables
from ctx_kernel.context.items import Item, UserMessage, notice
from ctx_kernel.context.sizes import Sizes
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import Compacted

STANDING_SECTION = "Standing Instructions"  # of the session notes
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_SOUNDS_STANDING = re.compile(
    r"\b(always|never|from now on|going forward|must|do not|don['’]t|remember|exclude|ignore"
    r"|avoid|whenever|make sure|prefer)\b",
    re.IGNORECASE,
)
_OPENING = (
    "Earlier messages were taken out of view to make room. Nothing is lost: search_history and "
    "read_output reach every run and turn. Carry on from where the work stands."
)


def compacted(
    view: View,
    meter: Meter,
    method: Literal["notes", "summary", "fallback"],
    body: str,
    tail: list[Item],
    live: dict[str, str],
) -> Compacted:
    sizes = Sizes(view.profile.budget)
    in_tail = sum(isinstance(item, UserMessage) and item.topic == "prompt" for item in tail)
    defined = (
        line
        for run in view.runs.values()
        if run.kernel_id == view.kernel_id
        for line in run.defines
    )
    sections = {
        "Live in the kernel": variables.listing(view, meter, live, afresh=True),
        "Imported or defined": newest(view, meter, dict.fromkeys(defined), sizes.share(2)),
        "Your scratchpad": newest(view, meter, view.scratchpad, sizes.share(3)),
        "What the user said, word for word. It still holds; where it conflicts, the later wins": (
            _prompts(view, meter, view.prompts[: len(view.prompts) - in_tail], in_tail == 0)
        ),
    }
    parts = [_OPENING, meter.cut(view, body, sizes.summary + 100)]
    parts += [f"{title}:\n{text}" for title, text in sections.items() if text]
    keep_from = tail[0].position if tail else view.position
    return Compacted(method, notice("\n\n".join(parts)), keep_from, live)


def newest(view: View, meter: Meter, lines: Iterable[str], room: int) -> str:
    lines = list(lines)
    return "\n".join(lines[len(lines) - _how_many_fit(view, meter, lines[::-1], room) :])


def _how_many_fit(view: View, meter: Meter, lines: list[str], room: int) -> int:
    for count, line in enumerate(lines):
        if (room := room - meter.text(view, line) - 1) < 0:
            return count
    return len(lines)


def _prompts(view: View, meter: Meter, prompts: list[tuple[int, str]], has_latest: bool) -> str:
    """All of them if they fit their share; else standing instructions and the newest."""
    sizes = Sizes(view.profile.budget)
    lines = [f"[turn-{turn}] {text}" for turn, text in prompts]
    # The latest prompt is the task in hand, and has room of its own.
    latest = (
        [meter.cut(view, lines.pop(), sizes.longest_prompt + 20)] if has_latest and lines else []
    )
    room = sizes.share(10)
    if _how_many_fit(view, meter, lines, room) == len(lines):
        return "\n".join(lines + latest)

    # Standing instructions are served first, but the newest prompts get a fifth at least.
    needed = sum(meter.text(view, line) + 1 for line in _standing(view, prompts[: len(lines)]))
    older = len(lines) - _how_many_fit(view, meter, lines[::-1], max(room - needed, room // 5))
    room -= sum(meter.text(view, line) + 1 for line in lines[older:])
    standing = newest(view, meter, _standing(view, prompts[:older]), room)
    remark = "(Of older prompts, only standing instructions. search_history has the rest.)"
    return "\n".join(filter(None, [remark, standing, *lines[older:], *latest]))


def _standing(view: View, prompts: list[tuple[int, str]]) -> list[str]:
    """Sentences that sound lasting, or that the notes hold to be; each where it was last said."""
    noted = view.notes.sections.get(STANDING_SECTION, "")
    last_said: dict[str, int] = {}
    for turn, text in prompts:
        for sentence in _SENTENCE.split(text):
            quoted = len(sentence) > 8 and sentence.rstrip(".!。！") in noted
            if quoted or _SOUNDS_STANDING.search(sentence):
                last_said.pop(sentence, None)
                last_said[sentence] = turn
    return [f"[turn-{turn}] {sentence}" for sentence, turn in last_said.items()]
