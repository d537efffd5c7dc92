"""A note-taker that is always right about standing instructions, since it is told the answers."""

import re

from tests.standin import say


def knowing(rules, withdrawals=()):
    """`withdrawals` maps the words that cancel a rule to that rule."""

    def reply(request):
        lines = []
        material = request.body["messages"][0]["content"]
        for turn, message in re.findall(r"^\[(\d+)\] (.*)", material, re.MULTILINE):
            drops = [f"DROP {withdrawals[words]}" for words in withdrawals if words in message]
            adds = [f"ADD {rule}" for rule in rules if rule in message]
            lines += [f"[{turn}] {verdict}" for verdict in drops + adds or ["NONE"]]
        return say("\n".join(lines))

    return reply
