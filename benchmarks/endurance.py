"""2,000 steps in one session, and resuming it: python -m benchmarks.endurance [DATA]

DATA is as for benchmarks.cost. The stand-in runs in another process, so the CPU time here is that
of the agent, its side jobs and the SDK. After every fifth turn, a bare SDK loop sends that turn's
requests again, ready-made; the difference is our overhead. It can be negative, because we hand
the SDK the history in a form that it copies faster. So the column "alike" gives the difference
from a bare loop that does the same.
Side jobs run in other threads, and their time, most of it the SDK's, is shown apart.
"""

import argparse
import gc
import multiprocessing
import statistics
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import anthropic
from pydantic import RootModel

from benchmarks import workload
from benchmarks.workload import STEPS_PER_TURN, Step
from ctx_kernel.journal import records as r
from ctx_kernel.model.anthropic_server import betas_for
from tests.ladder.desk import Desk
from tests.standin import StandIn

TURNS = 200
TURNS_PER_ROW = 20
RESENT_EVERY = 5  # turns


def serve(steps: list[Step], pipe: Connection) -> None:
    with StandIn(keep_bodies=False) as api:
        api.defaults |= workload.side_replies()
        for turn in range(TURNS):
            replies = workload.turn_replies(steps, turn)
            api.script(*replies)
            api.script(*replies * 2 * is_resent(turn), source="bare")
        pipe.send(api.url)
        pipe.recv()
        pipe.send(Counter(x.status for x in api.requests if x.source != "bare"))


def is_resent(turn: int) -> bool:
    return turn % RESENT_EVERY == RESENT_EVERY - 1


def timed_turn(desk: Desk, turn: int) -> tuple[float, float, list[Any]]:
    """The CPU time of the loop and of the side jobs, and the bodies of the loop's requests."""
    bodies, build = [], type(desk.session).request

    def kept() -> Any:
        bodies.append(build(desk.session))
        return bodies[-1]

    desk.session.request = kept  # type: ignore[method-assign]
    process, thread = time.process_time(), time.thread_time()
    desk.ask(workload.prompt(turn))
    loop = time.thread_time() - thread
    return loop, time.process_time() - process - loop, bodies


def timed_bare(sdk: anthropic.Anthropic, bodies: list[Any], wrap: Callable[[Any], Any]) -> float:
    def send(body: Any) -> None:
        headers = {"x-ctx-source": "bare", "anthropic-beta": ",".join(betas_for(body))}
        head = {"model": body["model"], "max_tokens": body["max_tokens"], "messages": []}
        body = body | {"messages": wrap(body["messages"])}
        with sdk.beta.messages.stream(**head, extra_body=body, extra_headers=headers) as stream:
            stream.get_final_message()

    start = time.thread_time()
    for body in bodies:
        send(body)
    return time.thread_time() - start


def run(desk: Desk) -> None:
    sdk = anthropic.Anthropic(base_url=desk.api.url, api_key=desk.api.key, max_retries=0)
    print("                      CPU ms a step")
    print("steps up to   in view   loop   bare  above  alike  side jobs")
    samples = []
    for turn in range(TURNS):
        gc.disable()  # as timeit does: a collection lands on either side by chance
        loop, side, bodies = timed_turn(desk, turn)
        if is_resent(turn):
            bare = (timed_bare(sdk, bodies, wrap) for wrap in (list, RootModel[Any]))
            samples.append((loop, *bare, side))
        gc.enable()
        if (turn + 1) % TURNS_PER_ROW == 0:
            columns = zip(*samples, strict=True)
            loop, bare, alike, side = (1000 * statistics.mean(x) / len(bodies) for x in columns)
            steps, size = (turn + 1) * STEPS_PER_TURN, desk.session.size()
            times = (
                f"{loop:>6.1f} {bare:>6.1f} {loop - bare:>6.1f} {loop - alike:>6.1f} {side:>10.1f}"
            )
            print(f"{steps:>11,} {size:>9,} {times}", flush=True)
            samples = []


def resume(desk: Desk) -> None:
    before = desk.session.request()
    wall, cpu = time.perf_counter(), time.process_time()
    desk.restart()
    same = desk.session.request() == before and desk.session.size() > 0
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert same, "the resumed session would send something else"
    print(f"Resuming {len(desk.session.records):,} records: {wall:.2f} s ({cpu:.2f} s of CPU)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    steps = workload.with_tables(workload.load(parser.parse_args().data, "heavy"))
    pipe, servers_end = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(steps, servers_end), daemon=True).start()
    api = SimpleNamespace(url=pipe.recv(), key=StandIn.key, requests=[])
    with workload.seated(api, steps) as desk:
        run(desk)
        resume(desk)
        rewrites = (x for x in desk.session.records if isinstance(x, r.Rewrite))
        print("Rewrites:", dict(Counter(type(rewrite).__name__ for rewrite in rewrites)))
    pipe.send("done")
    print("Requests by status:", statuses := dict(pipe.recv()))
    raise SystemExit(list(statuses) != [200])


if __name__ == "__main__":
    main()
