"""Erase runs, turns and tasks, and every quotation of them in the rest of a session."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeGuard

from ctx_kernel.context.findings import FINDING
from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.captions import with_image_offsets
from ctx_kernel.journal.texts import texts_of, with_texts
from ctx_kernel.journal.turns import TurnSpan
from ctx_kernel.privacy import recordings, scrubbing
from ctx_kernel.privacy.descriptions import Descriptions
from ctx_kernel.privacy.quotations import Material, Redaction, words_in
from ctx_kernel.prompts import prompt
from ctx_kernel.session.masks import mask_lines, placeholder
from ctx_kernel.session.session import Session

_READ_CHARS = 1 << 21  # of each end of an output


@dataclass
class Erasure:
    """The parts of a session that are to be erased."""

    runs: list[r.Ran] = field(default_factory=list)
    turns: list[TurnSpan] = field(default_factory=list)
    tasks: list[r.Delegated] = field(default_factory=list)
    rules: list[r.RuleAdded] = field(default_factory=list)  # that the cells added by hand
    outputs: list[r.Ran] = field(default_factory=list)  # of open cells, as they are to be withheld
    material: Material = field(default_factory=Material)  # what else the cells are known to hold
    open_texts: list[str] = field(default_factory=list)  # what the model may still see
    is_for_privacy: bool = True
    cells: set[str] = field(default_factory=set)  # the cells that an outline quotes

    @property
    def ids(self) -> list[str]:
        own = [run.id for run in self.runs if run.cell or not (self.turns or self.tasks)]
        rules = dict.fromkeys(f"rule {rule.number}" for rule in self.rules)
        return [*own, *(turn.id for turn in self.turns), *(task.id for task in self.tasks), *rules]


@dataclass
class ErasureReport:
    """What an erasure changed besides the parts that it was asked to erase."""

    redaction: Redaction
    since: int  # the position of the first record that could hold any of it
    notes_changed: bool = False
    quotations_masked: bool = False
    compaction_undone: bool = False


def of_cells(session: Session, covers: Callable[[str], bool], fingerprints: set[str]) -> Erasure:
    """Collect all that came of the cells that `covers` picks, or of runs with `fingerprints`."""
    records, runs = session.records, session.view.runs
    turns = [turn for turn in scrubbing.unerased_turns(records) if covers(turn.cell)]
    tasks = {x.id: x for x in records if isinstance(x, r.Delegated) and covers(x.cell)}
    steps = {x.id for turn in turns for x in turn.of(records) if _is_step(x)}
    steps |= {task.run for task in tasks.values()}
    for record in records:
        if isinstance(record, r.Recorded) and covers(record.cell):
            steps.update(record.step_runs)

    def goes(run: r.Ran) -> bool:
        is_theirs = run.cell and (covers(run.cell) or run.source_digest in fingerprints)
        return not run.erased and bool(is_theirs or run.id in steps)

    unerased = [task for task in tasks.values() if task.text != r.ERASED]
    quoted = set[str]().union(*(x.quotes for x in records if isinstance(x, r.OutlineNotice)))
    going = list(filter(goes, runs.values()))
    added = (x for x in records if isinstance(x, r.RuleAdded) and x.text != r.ERASED)
    rules = [rule for rule in added if rule.cell and covers(rule.cell)]
    return Erasure(going, turns, unerased, rules=rules, cells=set(filter(covers, quoted)))


def erase(
    session: Session, what: Erasure, project: Path, said: Descriptions
) -> ErasureReport | None:
    """Erase `what`, and what was `said` of its variables. Return None if there was nothing."""
    with session.lock:
        try:
            erased = _Eraser(session, what, project, said).run()
        except OSError as error:
            raise CtxError(
                f"What is private could not be fully erased ({error}), so nothing more is sent. "
                "Mend that and try again."
            ) from None
        if erased:
            session.masks.erasures += 1
        return erased


class _Eraser:
    def __init__(self, session: Session, what: Erasure, project: Path, said: Descriptions) -> None:
        self._session, self._what, self._project = session, what, project
        self._descriptions = said
        what.runs += [run for run in self._descriptions.profiles if run not in what.runs]
        what.material.descriptions += self._descriptions.texts
        self._material = material = _with_stored(session, what)
        self._withheld = [session.view.runs[run.id] for run in what.outputs]
        material.descriptions += [_output(session, run) for run in self._withheld]
        self._run_ids = {run.id for run in [*what.runs, *self._withheld]}
        self._source_lines = material.source_lines(what.open_texts)
        self._all_lines = self._source_lines | material.output_lines()

    def run(self) -> ErasureReport | None:
        session, what = self._session, self._what
        tasks = [path.name for path in session.folder.tasks.glob("*/")]
        since = min(self._exposures(tasks), default=None)
        if since is None:
            return None
        words = self._material.words()
        for text in self._open_texts(since):
            words -= words_in(mask_lines(text, self._source_lines))
        erased = ErasureReport(
            Redaction(self._source_lines, words, {*what.ids, *self._run_ids}), since
        )

        records = self._descriptions.taken_from(session.records)
        lost = {task.id for task in what.tasks}
        lost.update(
            *(scrubbing.tasks_touched_by(records, run) for run in [*what.runs, *self._withheld])
        )
        for task in tasks:
            if task in lost:
                shutil.rmtree(session.folder.task(task).path)
            else:
                child = session.of_task(task)
                self._save(child, self._redacted(child, child.records, 0, erased), 0)
        for run in [*what.runs, *self._withheld]:
            records = scrubbing.without_run(records, run)
        for turn in what.turns:
            records = scrubbing.without_turn(records, turn)
        records = scrubbing.without_rules(scrubbing.without_tasks(records, what.tasks), what.rules)
        records = self._redacted(session, records, since, erased)
        for run in what.runs:
            session.store.erase(run.id)
        # Their code is open, so it is stored anew. Until then they count as erased.
        kept = [(x, _source(session, x), placeholder(_outline_of(x))) for x in what.outputs]
        for run in what.outputs:
            session.store.erase(run.id)
        self._save(session, records, since)
        if kept:
            session.replace_outputs(kept)
        return erased

    def _exposures(self, tasks: list[str]) -> Iterator[int]:
        """Yield the positions at which the private material entered the session."""
        session, what = self._session, self._what
        yield from (turn.start for turn in what.turns)
        yield from map(session.records.index, what.rules)
        yield from self._descriptions.positions
        own_tasks = {task.id for task in what.tasks}
        children = (session.of_task(task) for task in tasks)
        own_tasks.update(x.folder.path.name for x in children if any(self._quoting_runs(x)))
        runs = self._run_ids.union(self._quoting_runs(session))
        cells = what.cells.union(run.cell for run in what.runs)
        for position, record in enumerate(session.records):
            is_outlined = isinstance(record, r.OutlineNotice) and not cells.isdisjoint(
                record.quotes
            )
            if is_outlined or (
                isinstance(record, r.Ran | r.Delegated) and record.id in runs | own_tasks
            ):
                yield position
                return

    def _quoting_runs(self, session: Session) -> Iterator[str]:
        for run in session.view.runs.values():
            lines, output = self._lines_for(run), _output(session, run)
            if lines and output != mask_lines(output, lines):
                yield run.id

    def _lines_for(self, run: r.Ran) -> frozenset[str]:
        """Code may print what a private cell printed by chance. A tool can only have read it."""
        return self._all_lines if run.origin == "tool" else self._source_lines

    def _open_texts(self, since: int) -> Iterator[str]:
        """Yield the open texts: everything before `since`, and what the user showed later."""
        session = self._session
        yield from [*self._what.open_texts, prompt("system"), prompt("notes")]
        yield json.dumps(session.view.instructions.tools)
        private_turns = [range(turn.start, turn.end) for turn in self._what.turns]
        for position, record in enumerate(session.records):
            if isinstance(record, r.Ran):
                is_own = position < since or record.cell or record.inspects
                if is_own and record.id not in self._run_ids:
                    yield _source(session, record) + "\n" + _output(session, record)
            elif isinstance(record, r.RuleAdded):
                is_from_a_prompt = isinstance(record, r.Defined) and record.said_in
                if record.by_hand and not is_from_a_prompt and record not in self._what.rules:
                    yield record.text
            elif position < since or (
                isinstance(record, r.Prompted) and not any(position in x for x in private_turns)
            ):
                yield from texts_of(record)

    def _redacted(
        self, session: Session, records: list[r.Record], since: int, erased: ErasureReport
    ) -> list[r.Record]:
        redaction = erased.redaction
        by_tool = replace(redaction, lines=self._all_lines)
        runs = session.view.runs

        def redacted(record: r.Record) -> r.Record:
            match record:
                case r.Defined() if record.said_in and redaction.code(record.code) != record.code:
                    return scrubbing.without_rules([record], [record])[
                        0
                    ]  # Masked, it is other code.
                case r.Prompted() | r.RuleAdded() if session is self._session:
                    return record  # the user's own words
                case r.Ran() if not record.erased:
                    return self._redacted_run(session, record, redaction)
                case r.Recorded() if record.recording:
                    kept = recordings.redacted(self._project, record.recording, redaction)
                    return replace(record, recording=kept)
                case r.Notice() if _holds_findings(record):  # It may quote an erased turn whole.
                    return r.Erased("")
                case r.Answered() if _holds_findings(record):
                    return r.Answered(record.call, text_blocks(r.ERASED))
                case r.Answered() | r.Pinned() if _shows_a_tool(record, runs):
                    return with_texts(record, by_tool.text)
                case r.ScratchpadEntry() if not redaction.notes(record.fact):
                    return r.Erased("")
                case r.Compacted():  # The turns come back, and can be compacted anew.
                    return r.Erased("")
                case r.OutlineNotice() | r.Notice(topic="outline"):  # it may end in half a word
                    return r.Erased("")
                case r.StateNotice(topic="schemas") | r.Notice(topic="schemas"):
                    return r.Erased("")  # The next prompt tells what is still open.
                case r.Noted():
                    return with_texts(record, redaction.notes)
            return with_texts(record, redaction.text, redaction.code)

        result = records[:since]
        for record in records[since:]:
            result.append(new := redacted(record))
            if new != record:
                erased.notes_changed |= isinstance(record, r.Noted | r.ScratchpadEntry)
                erased.quotations_masked |= isinstance(record, r.Replied | r.Ran)
                erased.compaction_undone |= isinstance(record, r.Compacted)
        return scrubbing.without_later_thinking(result, since)

    def _redacted_run(self, session: Session, run: r.Ran, redaction: Redaction) -> r.Ran:
        if not session.store.has(run.id):
            return with_texts(run, redaction.text)
        redaction = replace(redaction, lines=self._lines_for(run))
        source = _source(session, run)
        if not run.cell:
            source = (redaction.code if run.origin == "agent" else redaction.text)(source)
        sizes = session.store.rewrite(run.id, run.output_start, source, redaction.text)
        if not sizes:
            return run
        if run.origin == "tool" and self._material.has_images:  # it may have read them too
            session.store.erase_images(run.id)
            run = replace(run, images=[])
        # A gist may end in half a word.
        gist = redaction.text(_output(session, replace(run, output_start=sizes[0])))
        first_line = next(filter(None, map(str.strip, gist[:2000].splitlines())), "")
        run = with_texts(run, redaction.text)
        run = replace(run, gist=run.gist if run.failed else first_line[:80])
        run = replace(run, output_start=sizes[0], length=sizes[1])
        return with_image_offsets(run, session.store.path(run.id))

    def _save(self, session: Session, records: list[r.Record], since: int) -> None:
        for body in session.folder.requests.glob("*.json"):
            if int(body.stem) > since:
                body.unlink()
        session.folder.notes.unlink(missing_ok=True)
        session.journal.replace_all([*records, r.Erased("")])
        session.view = View.of(session.records)
        if session.view.notes.text:
            session.save_file(session.folder.notes.name, session.view.notes.text + "\n")


def _with_stored(session: Session, what: Erasure) -> Material:
    material = what.material
    for run in what.runs:
        if run.inspects:
            material.descriptions.append(_output(session, run))
            continue
        is_code = run.origin not in ("markdown", "tool")
        (material.code if is_code else material.prose).append(_source(session, run))
        material.outputs.append(_output(session, run))
        material.has_images |= bool(run.images)
    material.prose += [task.text for task in what.tasks] + [rule.text for rule in what.rules]
    for turn in what.turns:
        records = session.records[turn.start : turn.end]
        material.prose += [record.text for record in records if isinstance(record, r.Prompted)]
    return material


def _outline_of(run: r.Ran) -> list[Output]:
    return [{"output_type": "error" if run.failed else "stream", "ename": run.error}]


def _source(session: Session, run: r.Ran) -> str:
    return "" if run.erased else session.store.excerpt(run.id, run.output_start).source


def _output(session: Session, run: r.Ran) -> str:
    if not session.store.has(run.id):
        return "" if run.erased else session.store.excerpt(run.id, run.output_start).head
    head = session.store.read(run.id, run.output_start, _READ_CHARS)
    tail_start = max(run.output_start + _READ_CHARS, run.length - _READ_CHARS)
    return head + session.store.read(run.id, tail_start, _READ_CHARS) if head else ""


def _is_step(record: r.Record) -> TypeGuard[r.Ran]:
    return isinstance(record, r.Ran) and not record.cell


def _holds_findings(record: r.Notice | r.Answered) -> bool:
    return any(name.startswith(FINDING) for name in record.memories)


def _shows_a_tool(record: r.Answered | r.Pinned, runs: dict[str, r.Ran]) -> bool:
    shown: Iterable[str] = record.runs if isinstance(record, r.Answered) else [record.run]
    return any(name in runs and runs[name].origin == "tool" for name in shown)
