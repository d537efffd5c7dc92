"""How often the configured model answers rightly: python -m benchmarks.answers dabench|long

Questions with known answers go through real kernels and %%agent. The model is whichever the
environment sets, as for any notebook, and a hosted one is billed. Its code runs unasked, with your
rights, in a temporary folder.
"""

import argparse
import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from unittest.mock import patch

from benchmarks import answers_bare, answers_long
from benchmarks.answers_notebook import opened
from benchmarks.answers_report import AGENT, ALONE, BARE, CHECKED, Report
from benchmarks.answers_score import is_numeric
from benchmarks.answers_user import ScriptedUser
from ctx_kernel.errors import CtxError
from ctx_kernel.model import local
from ctx_kernel.settings import LOCAL, SMALLEST_BUDGET, CtxKernel

DABENCH = """Questions from InfiAgent-DABench (Hu et al., CC BY-NC 4.0), labelled by its authors.
By default, the easy ones whose answers are all numbers. Each gets a new kernel and project."""
LONG = """Generated analyses of real tables, in which definitions are set, changed, taken back and
combined. Each is one session, and every turn asks for one number."""


def dabench(options: argparse.Namespace, report: Report) -> None:
    questions, settings = selected(options), _settings()
    kind = f"level {options.level}, {'numeric answers only' if options.numeric else 'any answer'}"
    print(f"{len(questions)} InfiAgent-DABench questions ({'by id' if options.ids else kind})")
    for question in questions:
        id, name, labels = str(question["id"]), question["file_name"], question["answers"]
        table = (options.path / "tables" / name).read_bytes()
        prompt = "{question}\nConstraints: {constraints}\nFormat: {format}".format(**question)
        with opened(name, table) as notebook:
            attempt = notebook.ask(prompt)
        report.add(id, AGENT, prompt, labels, attempt)
        if options.bare:
            # The agent's kernel has ended, so its side jobs take no CPU from this.
            with opened(name, table, agent=False) as notebook:
                bare = answers_bare.ask(notebook, prompt, settings, report.results[0].attempt.model)
            report.add(id, BARE, prompt, labels, bare)


def long(options: argparse.Namespace, report: Report) -> None:
    print(
        f"{options.analyses} × {options.turns} turns, seeds {options.seed}, "
        f"at a budget of {options.budget:,} tokens"
    )
    for seed, analysis, user in product(options.seed, range(options.analyses), options.user):
        subject, turns = answers_long.generate(seed, analysis, options.turns)
        table, approval = subject.load(), "ask" if user == CHECKED else "auto"
        file = table.to_csv(index=False).encode()
        with opened(
            subject.file, file, budget_tokens=options.budget, approval=approval
        ) as notebook:
            analyst = ScriptedUser(notebook, table)
            for number, turn in enumerate(turns, 1):
                if turn.cell:
                    notebook.run(turn.cell)
                attempt = analyst.ask(turn) if user == CHECKED else notebook.ask(turn.prompt)
                id, labels = f"{seed}.{analysis + 1}.{number}", [("answer", turn.truth)]
                late = number > len(turns) / 2
                report.add(id, user, turn.prompt, labels, attempt, turn.stale, late, turn.event)


def selected(options: argparse.Namespace) -> list[dict]:
    file = options.path / "questions.jsonl"
    if not file.is_file():
        raise SystemExit(f"There is no {file}. PATH holds that file and the folder `tables`.")
    questions = [json.loads(line) for line in file.read_text("utf-8").splitlines() if line]
    if options.ids:
        if unknown := set(options.ids) - {x["id"] for x in questions}:
            raise SystemExit(f"{file} has no question with the id {min(unknown)}.")
        questions = [x for x in questions if x["id"] in options.ids]
    else:
        questions = [x for x in questions if options.level in ("all", x["level"])]
        questions = [x for x in questions if is_numeric(x["answers"]) or not options.numeric]
    if not questions:
        raise SystemExit("No question fits these options.")
    return questions[: options.limit]


@contextmanager
def one_server() -> Iterator[None]:
    """Start the embedded model once, and have every kernel use it as their own llama.cpp server."""
    if (settings := _settings()).model != LOCAL:
        yield
        return
    path = local.model_file(settings.local_model, _may_download)
    server = local.LocalServer(path, settings.local_window)
    as_if_embedded = {
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_API_KEY": server.key,
        "NO_PROXY": "127.0.0.1",
        "CTX_KERNEL_PROVIDER": "anthropic",
        "CTX_KERNEL_MODEL": "served",
        "CTX_KERNEL_MODEL_PROFILES": json.dumps({"served": {"max_output": 1024}}),
        "CTX_KERNEL_MEMORY_LEARNING": "off",  # The embedded model learns only in a pause.
    }
    try:
        with patch.dict(os.environ, as_if_embedded):
            yield
    finally:
        server.stop()


def _settings() -> CtxKernel:
    settings = CtxKernel()
    settings.refresh()
    return settings


def _may_download(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return number


def parsed(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answers", description=__doc__)
    suites = parser.add_subparsers(required=True)

    first = suites.add_parser("dabench", help="single questions", description=DABENCH)
    first.set_defaults(run=dabench, sum_up=Report.sum_up_dabench)
    first.add_argument("path", type=Path, help="a folder with questions.jsonl and tables/")
    first.add_argument("--level", choices=["easy", "medium", "hard", "all"], default="easy")
    first.add_argument(
        "--numeric",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="only questions whose answers are all numbers",
    )
    first.add_argument("--ids", type=int, nargs="+", help="these, whatever their level and kind")
    first.add_argument("--limit", type=_positive, help="only the first so many")
    first.add_argument("--bare", action="store_true", help="also ask a bare code-block loop")

    second = suites.add_parser("long", help="long analyses", description=LONG)
    second.set_defaults(run=long, sum_up=Report.sum_up_long)
    second.add_argument("--analyses", type=_positive, default=2, help="default: %(default)s")
    second.add_argument("--turns", type=_positive, default=24, help="default: %(default)s")
    second.add_argument("--seed", type=int, nargs="+", default=[0], help="default: 0")
    second.add_argument(
        "--user",
        choices=[CHECKED, ALONE],
        nargs="+",
        default=[CHECKED, ALONE],
        help="who checks the definitions; by default, each in turn",
    )
    second.add_argument("--budget", type=int, default=SMALLEST_BUDGET, help="default: %(default)s")

    for suite in (first, second):
        suite.add_argument("--log", type=Path, help="write every attempt in full, as JSON lines")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parsed(arguments)
    report = Report(options.log)
    try:
        with one_server():
            options.run(options, report)
    except CtxError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        raise SystemExit("Interrupted: the figures cover only the questions so far.") from None
    finally:
        if report.results:
            options.sum_up(report)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A run that is cut short reports.
    main()
