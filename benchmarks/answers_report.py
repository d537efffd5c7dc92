"""Print each result as it comes, log it, and sum them up at the end."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean, median

from benchmarks import answers_score as score
from benchmarks.answers_notebook import Attempt

AGENT, BARE = "%%agent", "bare loop"
CHECKED, ALONE = "scripted", "nobody"  # who checks the definitions


@dataclass(frozen=True)
class Result:
    id: str
    by: str
    prompt: str
    labels: score.Labels
    attempt: Attempt
    strict: bool
    format_free: bool | None
    stale: bool  # it is the number that an outdated definition gives
    second_half: bool
    event: str  # the change of a definition that its prompt makes, if any


class Report:
    def __init__(self, log: Path | None) -> None:
        self.results: list[Result] = []
        self._log = log
        if log:
            log.write_text("")

    def add(
        self,
        id: str,
        by: str,
        prompt: str,
        labels: score.Labels,
        attempt: Attempt,
        stale: list[str] | None = None,
        second_half: bool = False,
        event: str = "",
    ) -> None:
        if not self.results and attempt.error and not attempt.replies:
            raise SystemExit(f"The model never replied, so nothing was measured.\n{attempt.error}")
        answer = attempt.answer
        is_stale = any(score.strict(answer, [(labels[0][0], value)]) for value in stale or [])
        verdicts = score.strict(answer, labels), score.format_free(answer, labels), is_stale
        result = Result(id, by, prompt, labels, attempt, *verdicts, second_half, event)
        self.results.append(result)
        print(_line(result), flush=True)
        if self._log:
            with self._log.open("a") as file:
                print(json.dumps(asdict(result)), file=file)

    def sum_up_dabench(self) -> None:
        agent, bare = ([x for x in self.results if x.by == by] for by in (AGENT, BARE))
        self._table({AGENT: agent} | ({BARE: bare} if bare else {}))
        if pairs := [(a.attempt, b.attempt) for a, b in zip(agent, bare, strict=False)]:
            ours, theirs = (sum(x.seconds for x in side) for side in zip(*pairs, strict=True))
            our_start = sum(a.startup_seconds for a, _ in pairs)
            their_start = sum(b.startup_seconds for _, b in pairs)
            print(
                f"Total time, {AGENT} over {BARE}: {ours / theirs:.2f} ({ours:.0f} s and "
                f"{theirs:.0f} s); with start-up, {(ours + our_start) / (theirs + their_start):.2f}"
            )

    def sum_up_long(self) -> None:
        users = {by: [x for x in self.results if x.by == by] for by in (CHECKED, ALONE)}
        groups = {}
        for by, results in users.items():
            groups |= {
                f"{by}: all turns": results,
                f"{by}: first half": [x for x in results if not x.second_half],
                f"{by}: second half": [x for x in results if x.second_half],
                f"{by}: after a compaction": [x for x in results if x.attempt.after_compaction],
            }
        self._table(groups)
        for by, results in users.items():
            if results:
                print(f"\nWith {by} checking:", *_remarks(results), sep="\n  ")

    def _table(self, groups: dict[str, list[Result]]) -> None:
        models = {Path(x.attempt.model).name for x in self.results} - {""}
        print(f"\nModel: {', '.join(sorted(models))}\n")
        titles = ["", "Strict", "Format-free", "Failed", "Ran no code", "Unchecked"]
        titles += ["Time each", "Start-up each", "New tokens read, written"]
        rows = [titles, *([name, *_figures(group)] for name, group in groups.items() if group)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        for row in rows:
            print(f"| {' | '.join(map(str.ljust, row, widths))} |")
        print(
            "\nOnly Strict counts. Format-free asks just that the expected numbers appear in the "
            "answer,\nand leaves out questions whose labels are text."
        )


def _remarks(results: list[Result]) -> Iterator[str]:
    if results[0].by == CHECKED:
        changes = [bool(x.attempt.corrections) for x in results if x.event]
        plain = [bool(x.attempt.corrections) for x in results if not x.event]
        yield f"Changes of a definition that needed correcting: {_share(changes)}"
        yield f"Plain questions that needed it: {_share(plain)}"
        yield f"Questions asked again: {sum(bool(x.attempt.first_try) for x in results)}"
    yield f"Answers that match an outdated definition: {sum(x.stale for x in results)}"
    methods = Counter(method for x in results for method in x.attempt.compactions)
    yield f"Compactions: {dict(methods) or 'none, so this says nothing about them'}"
    tries = ((x.id, each) for x in results for each in (x.attempt.first_try, x.attempt))
    times = [(each.seconds, id) for id, each in tries if each]
    middle, (most, slowest) = median(seconds for seconds, _ in times), max(times)
    yield f"Median {middle:.1f} s. Slowest: {slowest}, at {most / middle:.1f} times that"
    slow = [f"{id} ({seconds:.0f} s)" for seconds, id in times if seconds > 3 * middle]
    yield f"Over three times the median: {', '.join(slow) or 'none'}"


def _figures(results: list[Result]) -> list[str]:
    attempts = [x.attempt for x in results]
    return [
        _share([x.strict for x in results]),
        _share([x.format_free for x in results if x.format_free is not None]),
        str(sum(bool(x.error) for x in attempts)),
        str(sum(not x.code_runs for x in attempts)),
        str(sum(x.unchecked for x in attempts)),
        f"{mean(x.seconds for x in attempts):.1f} s",
        f"{mean(x.startup_seconds for x in attempts):.1f} s",
        f"{sum(x.tokens_read for x in attempts):,}, {sum(x.tokens_written for x in attempts):,}",
    ]


def _share(verdicts: list[bool]) -> str:
    return f"{sum(verdicts)} of {len(verdicts)} ({mean(verdicts):.0%})" if verdicts else "-"


def _line(result: Result) -> str:
    attempt = result.attempt
    verdicts = {
        "right": result.strict,
        "failed": attempt.error,
        "stale": result.stale,
        "format": result.format_free,
    }
    verdict = next((word for word, holds in verdicts.items() if holds), "wrong")
    wanted = " ".join(value for _, value in result.labels)[:40]
    got = " ".join((attempt.error or attempt.answer).split())
    return (
        f"{result.id:>8}  {result.by:9}  {verdict:6} {attempt.seconds:6.1f} s  "
        f"wanted {wanted}, got {got[-70:]!r}{'  [compacted]' * bool(attempt.compactions)}"
        + "".join(f"  [{each}]" for each in attempt.corrections)
    )
