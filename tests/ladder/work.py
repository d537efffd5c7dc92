"""Scripts for the model, and ways to read what came of them."""

import re
from itertools import count

from tests.standin import python, say

DONE = say("Done.")
NOTES = say("# Current State\nHalf way through the stores.")
_seeds = count(1)


def steps(number, rows=50):
    """Each prints a different table, of about 700 tokens unless told otherwise."""
    return [python(f"print(table({rows}, {next(_seeds)}))") for _ in range(number)]


def talk(tokens):
    """A reply that no clearing can shrink."""
    return say(f"Finding #{next(_seeds)}: " + "the stores differ a lot " * (tokens // 6))


def fill(desk, until, tokens=3000):
    """Hold turns until the user has been told these words once more."""
    times = len(desk.told(until))
    for _ in range(60):
        request = desk.ask(f"Question {next(_seeds)}?", talk(tokens))
        if len(desk.told(until)) > times:
            return request
    raise AssertionError(desk.user.lines)


def before_and_after(line):
    found = re.search(r": ([\d,]+) → ([\d,]+) tokens\.$", line, re.MULTILINE)
    return [int(number.replace(",", "")) for number in found.groups()]


def results(request):
    """The text of every tool result, as the model sees it."""
    blocks = (b for m in request.seen for b in m["content"] if b["type"] == "tool_result")
    return [
        block["content"]
        if isinstance(block["content"], str)
        else "\n".join(part.get("text", f"<{part['type']}>") for part in block["content"])
        for block in blocks
    ]
