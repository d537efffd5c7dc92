"""A scripted analyst, who knows what they meant and checks every definition against it.

They use what a person has: the question under the cell, and `%context rules`. They never look at
an answer, and never correct a step.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.answers_long import EXCLUSION, Turn
from benchmarks.answers_notebook import Attempt, Notebook

_PROPOSAL = re.compile(r"(?:Define (\w+) as|Settle that \w+ leaves out) (.*)\? \[y\]", re.DOTALL)
_WITHDRAWAL = re.compile(r"Withdraw (\w+)\?")


class ScriptedUser:
    def __init__(self, notebook: Notebook, table: pd.DataFrame) -> None:
        self._notebook, self._table = notebook, table
        self._meant: dict[str, str] = {}  # each term's code, and that of the rows left out
        self._corrections: list[str] = []

    def ask(self, turn: Turn) -> Attempt:
        """If a definition had to be put right after the answer, the question is asked again."""
        self._meant, self._corrections = turn.meant, []
        attempt = self._notebook.ask(turn.prompt, self._respond)
        if lines := self._repairs():
            for line in lines:
                if error := self._notebook.run(f"%context rules {line}").error:
                    raise SystemExit(f"`%context rules {line}` failed: {error}")
            self._corrections += [f"by hand: {line}" for line in lines]
            attempt = replace(self._notebook.ask(turn.prompt, self._respond), first_try=attempt)
        return replace(attempt, corrections=self._corrections)

    def _respond(self, question: str) -> str:
        if found := _PROPOSAL.match(question):
            term, code = found[1] or EXCLUSION, found[2]
            if self._is_meant(term, code):
                return "y"
            is_due = term in self._meant and not self._holds(term)
            self._corrections.append(f"{'corrected' if is_due else 'rejected'}: {term} = {code}")
            return self._meant[term] if is_due else "n"
        if found := _WITHDRAWAL.match(question):
            if not self._is_meant(*self._in_force()[found[1]]):
                return "y"
            self._corrections.append(f"rejected: withdraw {found[1]}")
            return "n"
        return "a" if question.startswith("Run this?") else "y"

    def _repairs(self) -> list[str]:
        held = self._in_force().items()
        wrong = [name for name, (term, code) in held if not self._is_meant(term, code)]
        lines = [f"drop {name}" for name in reversed(wrong) if name not in self._meant]
        for term, code in self._meant.items():
            if not self._holds(term):
                verb = "exclude without_those" if term == EXCLUSION else f"define {term}"
                lines.append(f"{verb}(df) = {code}")
        return lines

    def _in_force(self) -> dict[str, tuple[str, str]]:
        held = self._notebook.definitions().items()
        return {name: (EXCLUSION if x.excludes else name, x.code) for name, x in held}

    def _holds(self, term: str) -> bool:
        return any(x == term and self._is_meant(x, code) for x, code in self._in_force().values())

    def _is_meant(self, term: str, code: str) -> bool:
        """Compare by the value of every row, as pandas works it out."""
        table = self._table.copy()
        for name, meant in self._meant.items():
            table[name] = table.eval(meant, engine="python")
        try:
            return term in self._meant and np.allclose(
                table.eval(code, engine="python"), table[term]
            )
        except Exception:
            return False
