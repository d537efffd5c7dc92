"""What outlives compaction: python -m benchmarks.retention [DATA] [--real TURNS]

First, 1,000 turns give 60 rules and withdraw 12, and a note-taker that is always right reads them.
Then the summariser and the note-taker return no facts, for 20 prompts of 20 steps each, in a budget
small enough for ten compactions or more. DATA is as for benchmarks.cost.

With --real there is only a shorter run of the first kind, in which the configured model reads for
rules. That may cost money.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import workload
from benchmarks.retention_week import Week, week
from benchmarks.workload import Step
from ctx_kernel.context.items import text_of
from ctx_kernel.context.request import plain_request
from ctx_kernel.journal.records import Compacted, Profile
from ctx_kernel.model.connector import Connector
from ctx_kernel.model.protocol import Listener
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.session.masks import Masks
from ctx_kernel.settings import CtxKernel
from tests.ladder.desk import Desk, QuietUser
from tests.ladder.note_taker import knowing
from tests.standin import Reply, Request, StandIn, call, say

BUDGET = 12_000
INSTRUCTIONS = [
    (f"Never count store {n} as open.", f"Figures for region {n} go in euros, to {n} places.")[
        n % 2
    ]
    for n in range(20)
]
FORGETFUL = {
    "summaries": {"compact": say("<summary>Nothing.</summary>"), "notes": say("Nothing.")},
    "notes": {"compact": say("<summary>Nothing.</summary>"), "notes": say("# Worklog\nNothing.")},
}


def measure_rules(made: Week, note_taker: Callable[[Request], Reply], **settings: Any) -> bool:
    """The notes and the summaries hold no rule, so only the list can keep one."""
    with (
        StandIn(keep_bodies=False) as api,
        TemporaryDirectory() as folder,
        Desk(api, Path(folder), memory_learning="off", **settings) as desk,
    ):
        seen: list[str] = []
        api.defaults |= workload.side_replies() | {"rules": note_taker}
        api.defaults["agent"] = say(workload.prose(120))
        for prompt in made.prompts:
            desk.ask(prompt)
        desk.compact("--full")
        desk.ask("Sum up.", lambda request: seen.append(request.text) or say("Done."))
        view, [text] = desk.session.view, seen
        compactions = sum(isinstance(x, Compacted) for x in desk.session.records)

    def listed(rule: str) -> bool:
        return any(rule.rstrip(".。") in entry.text for entry in view.rules.in_force)

    holding, withdrawn = made.holding, list(made.withdrawals.values())
    stray = [
        x for x in view.rules.in_force if not any(r.rstrip(".。") in x.text for r in made.rules)
    ]
    print(
        f"{len(made.prompts):,} turns at {view.profile.budget:,} tokens, "
        f"{compactions} compactions, read for rules through turn {view.rules.read_through:,}"
    )
    groups = {"rules that hold": holding}
    for rule in holding:
        groups.setdefault(f"  in {made.rules[rule]}", []).append(rule)
    for name, rules in (groups | {"withdrawn rules": withdrawn}).items():
        in_view, on_list = sum(rule in text for rule in rules), sum(map(listed, rules))
        print(f"  {name}: {in_view} of {len(rules)} in view, {on_list} on the list")
    print(f"  entries that are no rule: {len(stray)}")
    return all(x in text for x in holding) and not any(x in text for x in withdrawn) and not stray


def measure_real_note_taker(turns: int) -> None:
    """The stand-in passes each request for rules on to the real model, whose limits it takes."""
    settings = CtxKernel()
    settings.refresh()
    with closing(Connector(settings, Gate(Masks()))) as connector:
        connection, main = connector.connect(settings.model, QuietUser(), Profile("", 0, 0), print)
        side = connection.side_profile(main)

        def relay(request: Request) -> Reply:
            system, [message] = request.body["system"], request.body["messages"]
            body = plain_request(side, system, message["content"], request.body["max_tokens"])
            reply = connection.server.ask(body, "rules", Listener(), lambda usage: None)
            print(message["content"], text := text_of(reply.blocks), "", sep="\n", flush=True)
            return say(text, stop_reason=reply.stop.value)

        limits = {name: getattr(side, name) for name in ("window", "max_output", "calls_tools")}
        print(f"The note-taker is {side.model}.")
        measure_rules(
            week(turns, rules=turns * 2 // 5, withdrawn=turns // 8),
            relay,
            budget_tokens=8000,
            side_model="claude-haiku-5-5",
            model_profiles={"claude-haiku-5-5": limits},
        )


def read_back(desk: Desk, run: str) -> str:
    """As the model would: page by page, with the tool."""
    pages: list[str] = []

    def next_page(request: Request) -> Reply:
        title, _, page = request.results[-1]["content"][0]["text"].partition("\n")
        pages.append(page)
        more = re.search(r"read on from offset (\d+)", title)
        if not more:
            return say("Read.")
        desk.api.script(next_page)
        return call("read_output", {"id": run, "offset": int(more[1]), "limit": 100_000})

    desk.ask(f"Read {run}.", call("read_output", {"id": run, "limit": 100_000}), next_page)
    return "".join(pages)


def measure(name: str, steps: list[Step]) -> bool:
    with StandIn() as api, workload.seated(api, steps, budget_tokens=BUDGET) as desk:
        api.defaults |= workload.side_replies() | FORGETFUL[name]
        for turn, instruction in enumerate(INSTRUCTIONS):
            first, second = (workload.turn_replies(steps, 2 * turn + half) for half in (0, 1))
            desk.ask(f"{workload.prompt(turn)} {instruction}", *first[:-1], *second)
        text = desk.ask("Sum up.", say("Done.")).text
        methods = Counter(x.method for x in desk.session.records if isinstance(x, Compacted))
        live = list(desk.kernel.variables())

        desk.settings.budget_tokens = 200_000  # only so that the pages are fewer
        checks = {
            "instructions verbatim": [instruction in text for instruction in INSTRUCTIONS],
            "variables named": [bool(re.search(rf"\b{name}\b", text)) for name in live],
            "outputs recovered whole": [
                step.output in read_back(desk, f"run-{number}")
                for number, step in enumerate(steps * 2, 1)
            ],
        }
    print(f"With empty {name}: {methods.total()} compactions {dict(methods)}")
    for check, passed in checks.items():
        print(f"  {check}: {sum(passed)} of {len(passed)}")
    return methods.total() >= 10 and all(map(all, checks.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--real", type=int, metavar="TURNS")
    arguments = parser.parse_args()
    if arguments.real is not None:
        if arguments.real < 16:
            parser.error("--real needs at least 16 turns")
        return measure_real_note_taker(arguments.real)
    steps = workload.with_tables(workload.load(arguments.data, "heavy"))
    made = week(1000, rules=60, withdrawn=12)
    passed = [measure_rules(made, knowing(made.rules, made.withdrawals), budget_tokens=32_000)]
    passed += [measure(name, steps) for name in FORGETFUL]
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
