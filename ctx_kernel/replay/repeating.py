"""Find the earlier answers and the findings that an answer repeats, so that it can follow them.

Words that cite no run cannot be traced, so this goes by the figures and the words that are shared.
A wrong guess marks a good answer, but a missed one would pass an old conclusion as current.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from ctx_kernel.answers import evidence
from ctx_kernel.answers.claims import citations_in, without_citations
from ctx_kernel.context.findings import FINDING
from ctx_kernel.figures import worked
from ctx_kernel.plugins.findings.index import stems_of
from ctx_kernel.plugins.findings.search import Findings
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.workspace.workspace import Workspace
from memdir import MemoryDir

_SENTENCE_END = re.compile(r"[.!?]\s|[。\n]")


class Repeating:
    def __init__(self, workspace: Workspace, answer: str, is_only_words: bool) -> None:
        """`is_only_words` means that its turn ran no code and changed no cell."""
        self._answers, self._memory = workspace.answers, MemoryDir(workspace.project.memory)
        self._answer, self._is_only_words = answer, is_only_words
        found = (y for x in evidence.findings(workspace.session, answer) for y in x.parts)
        self._figures = [x.figure for x in found if x.is_marked or x.basis == "background"]
        sentences = _SENTENCE_END.split(answer) if is_only_words else []
        self._stems = stems_of("\n".join(filter(_is_untraceable, sentences)))

    def sources(self, cell: str, prompt: str, has_grounds: bool) -> tuple[list[str], list[str]]:
        """Return the runs under the earlier answers that it repeats, and the findings' ids."""
        session, answer = self._answers.session, self._answer
        has_grounds = has_grounds or bool(evidence.runs_under(session, answer))
        findings = self._findings(prompt if self._is_only_words and not has_grounds else "")
        if not self._is_only_words:
            return [], findings
        has_grounds = has_grounds or bool(
            findings or evidence.likely_sources(session, answer, False)
        )
        earlier = self._earlier(cell, has_grounds)
        findings += (id for entry in earlier for id in entry.recording.findings)
        return list(self._runs_under(earlier)), list(dict.fromkeys(findings))

    def _earlier(self, cell: str, has_grounds: bool) -> list[CellRecording]:
        """With nothing else to rest on, it is taken to follow from the answer before it."""
        notebook, store = self._answers.notebook, self._answers.store
        shown = {entry.cell: entry for entry in store.standing if entry.turn}
        above = takewhile(lambda key: key != cell, notebook.order())
        earlier = [shown[key] for key in above if key in shown and notebook.is_open(key)]
        repeated = [entry for entry in earlier if self._draws_on(self._text_of(entry))]
        if repeated or has_grounds:
            return repeated
        return [x for x in earlier[-1:] if not self._answers.status(x).why_out_of_date]

    def _runs_under(self, entries: list[CellRecording]) -> Iterator[str]:
        """Yield the latest runs of the steps and cells that these answers rest on."""
        for entry in entries:
            parts = [x.run for x in entry.recording.steps if x.result.exact and not x.error]
            parts += (x.run for x in entry.recording.grounds if not x.is_history)
            yield from (
                self._answers.store.latest(entry.runs[x]).id for x in parts if x in entry.runs
            )

    def _findings(self, prompt: str) -> list[str]:
        """Return the ids of other notebooks' findings. `prompt` counts as the answer's words."""
        told = (name for name, _ in self._answers.session.view.memories())
        ids = {name.removeprefix(FINDING) for name in told if name.startswith(FINDING)}
        ids -= {entry.recording.id for entry in self._answers.store.entries.values()}
        if not ids:
            return []
        asked = stems_of(prompt)
        unrelated = {
            x.id
            for x in Findings(self._memory, self._answers).judged(ids)
            if not self._draws_on(text := f"{x.question}\n{x.conclusion}")
            if asked.isdisjoint(stems_of(text))
            and x.notebook.rpartition("/")[2] not in self._answer
        }
        return sorted(ids - unrelated)  # One that was withdrawn during the turn is among them.

    def _draws_on(self, text: str) -> bool:
        return not self._stems.isdisjoint(stems_of(text)) or evidence.shows_any(text, self._figures)

    def _text_of(self, entry: CellRecording) -> str:
        session, recording = self._answers.session, entry.recording
        runs = (
            session.view.runs[entry.runs[x.run]] for x in recording.steps if x.run in entry.runs
        )
        kept = (run for run in runs if not run.erased and session.store.has(run.id))
        outputs = (session.store.excerpt(run.id, run.output_start).head for run in kept)
        return "\n".join([recording.prompt, without_citations(worked(recording.answer)), *outputs])


def _is_untraceable(sentence: str) -> bool:
    return not citations_in(sentence) and all(x.may_be_year for x in evidence.numbers_in(sentence))
