"""Print each result as it comes, log it, and sum them up at the end."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

from benchmarks import answers_score as score
from benchmarks.answers_notebook import Attempt

AGENT, BARE = "%%agent", "bare loop"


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
    ) -> None:
        if not self.results and attempt.error and not attempt.replies:
            raise SystemExit(f"The model never replied, so nothing was measured.\n{attempt.error}")
        answer = attempt.answer
        is_stale = any(score.strict(answer, [(labels[0][0], value)]) for value in stale or [])
        verdicts = score.strict(answer, labels), score.format_free(answer, labels), is_stale
        result = Result(id, by, prompt, labels, attempt, *verdicts, second_half)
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
        results = self.results
        self._table(
            {
                "All turns": results,
                "Before any compaction": [x for x in results if not x.attempt.after_compaction],
                "After a compaction": [x for x in results if x.attempt.after_compaction],
                "First half": [x for x in results if not x.second_half],
                "Second half": [x for x in results if x.second_half],
            }
        )
        print(f"Answers that match an outdated definition: {sum(x.stale for x in results)}")
        analyses: dict[str, list[Attempt]] = {}
        for result in results:
            analyses.setdefault(result.id.partition(".")[0], []).append(result.attempt)
        for name, attempts in analyses.items():
            methods = Counter(method for x in attempts for method in x.compactions)
            print(f"Compactions in analysis {name}: {methods.total()} {dict(methods) or ''}")
            if not any(x.after_compaction for x in attempts):
                print(
                    f"WARNING: NO ANSWER OF ANALYSIS {name} CAME AFTER A COMPACTION, so it says "
                    "nothing about compaction. Lower --budget or raise --turns."
                )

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
        f"{result.id:>5}  {result.by:9}  {verdict:6} {attempt.seconds:6.1f} s  "
        f"wanted {wanted}, got {got[-70:]!r}{'  [compacted]' * bool(attempt.compactions)}"
    )
