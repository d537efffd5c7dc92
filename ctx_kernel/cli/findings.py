"""Run checks, and print a line for each."""

from collections.abc import Callable

import click

from ctx_kernel.errors import CtxError

Check = Callable[[], str]  # says what it found, or raises what is wrong and how to mend it


class Missing(CtxError):
    """Something is absent that the agent can work without, so the check gets only a note."""


class Skipped(Exception):
    """The check does not apply, so it gets no line."""


def report(checks: dict[str, Check]) -> bool:
    healthy = True
    for name, check in checks.items():
        try:
            verdict, colour, finding = "ok", "green", check()
        except Skipped:
            continue
        except Missing as missing:
            verdict, colour, finding = "note", "yellow", str(missing)
        except CtxError as problem:
            verdict, colour, finding, healthy = "FAIL", "red", str(problem), False
        mark = click.style(f"{verdict:<4}", fg=colour)
        click.echo(f"{mark}  {name}: {' '.join(finding.split())}")
    return healthy
