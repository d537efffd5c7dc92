"""One conversation: its journal, its outputs and the view folded from them, kept in step."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from ctx_kernel.context import persist, wording
from ctx_kernel.context.calling import style_of
from ctx_kernel.context.items import notice
from ctx_kernel.context.request import Body, build_request
from ctx_kernel.context.sizes import Sizes
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.bundles import Output, with_pictures_apart
from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.journal.store import OutputStore
from ctx_kernel.prompts import prompt
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.derivation import ANYTHING, may_show_any_variable
from ctx_kernel.python.source import definitions
from ctx_kernel.session.masks import Masks, Provenance, placeholder
from ctx_kernel.user import User
from memdir.text import one_line, shorten

_LONGEST_STATEMENT = 200


class Session:
    source: r.Source = "agent"  # how its loop's requests are labelled

    def __init__(
        self,
        folder: SessionFolder,
        kernel_id: str,
        meter: Meter,
        on_disk_error: Callable[[OSError], None],
        masks: Masks | None = None,
    ) -> None:
        self.folder, self.kernel_id, self.meter = folder, kernel_id, meter
        self.on_disk_error = on_disk_error
        self.masks = masks or Masks()
        self.lock, self.mask = self.masks.lock, self.masks.mask
        self.journal = Journal(folder.journal, on_disk_error)
        self.store = OutputStore(folder.outputs, on_disk_error)
        self.view = View.of(self.records)
        # The digests of withheld outputs let a replay compare them. They are never stored.
        self.withheld_digests: dict[str, list[tuple[str, str]]] = {}  # exact, and of the text
        self.stale_runs: dict[str, str] = {}  # `Answers` sets it, from the notebook's order.
        self._subsessions: dict[str, Session] = {}  # the open sessions of sub-agents, by task

    @property
    def records(self) -> list[r.Record]:
        return self.journal.records

    @property
    def sizes(self) -> Sizes:
        return self.view.sizes

    @property
    def next_run(self) -> str:
        return f"run-{len(self.view.runs) + 1}"

    def size(self) -> int:
        return self.meter.size(self.view)

    def record(self, record: r.Record) -> int:
        """Mask a record, store it and fold it into the view. Return its position."""
        with self.lock:
            record = self.masks.screened(record)
            changes_the_past = self.view.changes_the_past(record)
            try:
                self.journal.append(record)
                self.view.apply(record)
            finally:
                # Fold anew also after an interrupt between the two lines above.
                if changes_the_past or self.view.position != len(self.records):
                    self.view = View.of(self.records)
            return len(self.records) - 1

    def configure(self, profile: r.Profile, tools: list[r.Block], lasting: list[str]) -> None:
        """Set the model, the system prompt and the tools that every request starts from."""
        style = style_of(profile)
        instructions = style.instructions(prompt(style.system_prompt), tools, lasting)
        if profile != self.view.profile:
            self.record(profile)
        if instructions != self.view.instructions:
            self.record(instructions)

    def rewrite(self, user: User, change: r.Rewrite, why: str = "") -> str:
        """Change what is in view, and tell the user. Return the line that they were told."""
        before = self.size()
        for warning in wording.losses(change) if isinstance(change, r.Compacted) else ():
            user.tell(warning)
        self.record(change)
        line = wording.announcement(wording.described(change) + why, before, self.size())
        user.tell(line)
        return line

    def brief(self, topic: str, text: str, known: bool = False) -> None:
        """Tell the model the current state of a topic, if that has changed. "" ends the topic."""
        news = self.masks.screened(r.StateNotice(topic, text and notice(text), known))
        if news.text != self.view.state_notices.get(topic, r.StateNotice(topic, "")).text:
            self.record(news)
            if not (text or known):  # The earlier notice stays in view until the next rewrite.
                self.record(r.Notice(topic, notice(f'The notice on "{topic}" no longer applies.')))

    def record_trace(self, trace: r.Traced, run: str = "") -> None:
        # Mask the statements before cutting them, since half a secret is not recognised.
        whole = self.masks.screened(trace).statements.items()
        statements = {name: shorten(one_line(text), _LONGEST_STATEMENT) for name, text in whole}
        self.record(replace(trace, statements=statements, run=run, kernel_id=self.kernel_id))

    def record_run(
        self,
        origin: r.Origin,
        cell: str,
        source: str,
        outputs: Iterable[Output],
        part: str = "",
        inspects: str = "",
        shows: Iterable[str] = (),
        withheld: bool = False,
    ) -> r.Ran:
        if origin in ("user", "agent", "saved") and may_show_any_variable(source):
            if self.masks.hidden or self.masks.source_lines:
                outputs = placeholder(outputs)
            else:
                inspects = ANYTHING  # It is erased if any variable becomes private.
        with self.lock:  # The lock keeps other threads from taking the same id.
            ran = r.Ran(self.next_run, origin, cell, self.kernel_id, digest(source), "", 0, 0, "")
            ran = replace(ran, part=part, inspects=inspects, shows=list(shows), withheld=withheld)
            self.record(self._stored(ran, source, outputs))
            return self.view.runs[ran.id]

    def replace_outputs(self, runs: Iterable[tuple[r.Ran, str, Iterable[Output]]]) -> None:
        """Store runs anew, each from its source and outputs. They keep their ids and lineage."""
        with self.lock:
            new = {each[0].id: self.masks.screened(self._stored(*each)) for each in runs}
            records = [new.get(x.id, x) if isinstance(x, r.Ran) else x for x in self.records]
            try:
                self.journal.replace_all([*records, r.OutputsReplaced(list(new))])
            except OSError as error:
                raise CtxError(
                    f"The session could not be saved ({error}). Mend that and try again."
                ) from None
            self.view = View.of(self.records)

    def _stored(self, run: r.Ran, source: str, outputs: Iterable[Output]) -> r.Ran:
        """Write a run's text to the store, and return the record that describes it."""
        origin = run.origin
        if origin == "markdown":
            source, outputs = with_pictures_apart(source, outputs)
        source = self.mask(source, "typed")
        provenance: Provenance = "file" if origin == "tool" else "output"
        mask = partial(self.mask, provenance=provenance)
        # A picture of another notebook's chart would outlive that cell being made private.
        written = self.store.write(run.id, source, outputs, mask, draws=origin != "tool")
        start = len(source) + len(r.OUTPUT_HEADING)
        gist = persist.gist(
            source, written.head, written.error, written.length, len(written.images)
        )
        return replace(
            run,
            output_digest=written.digest,
            output_start=start,
            length=start + written.length,
            gist=gist,
            failed=bool(written.error),
            images=written.images,
            binds=sorted(flow_of(source).writes) if origin in ("user", "agent", "saved") else [],
            defines=definitions(source) if origin in ("user", "agent") else [],
            error=written.error_name,
            charts=written.charts,
            unseen=written.unseen,
        )

    def run_named(self, name: str) -> r.Ran:
        run = self.view.runs.get(f"run-{name.strip().lower().removeprefix('run-')}")
        if run is None:
            count = len(self.view.runs)
            known = f"They go from run-1 to run-{count}." if count else "None has run yet."
            raise CtxError(f"No execution has the id {name!r}. {known}")
        if run.erased:
            raise CtxError(f"{run.id} was erased by the user.")
        return run

    def present(self, run: r.Ran, title: str, with_source: bool = True) -> list[r.Block]:
        excerpt = self.store.excerpt(run.id, run.output_start)
        source = excerpt.source if with_source else ""
        limit = self.sizes.inline_chars
        if run.failed and run.origin == "agent" and self.view.style.error_chars:
            return persist.last_words(title, excerpt.tail, self.view.style.error_chars)
        drawings = self.drawings(run)
        return persist.present(run, title, source, excerpt.head, excerpt.tail, limit, drawings)

    def drawings(self, run: r.Ran) -> list[r.Block]:
        return self.store.drawings(run.id, run.charts) if self.view.profile.vision else []

    def request(self) -> Body:
        return build_request(self.view, self.store.image_base64)

    def record_sent(self, source: r.Source, body: Body, at: float) -> int:
        """The loop's requests can be rebuilt from the journal. Any other is stored whole."""
        stored = source not in ("agent", "subagent")
        with self.lock:
            position = self.record(r.Sent(source, body["model"], at, stored))
            if stored:
                self.save_file(f"requests/{position}.json", json.dumps(body))
            return position

    def request_at(self, position: int) -> Any:
        sent = self.records[position]
        if isinstance(sent, r.Sent) and sent.task:
            child = self.of_task(sent.task)
            if sent.task_position >= len(child.records):
                raise CtxError(f"The journal of {sent.task} was erased or cleaned away.")
            return child.request_at(sent.task_position)
        if not (isinstance(sent, r.Sent) and sent.stored):
            return build_request(View.of(self.records[:position]), self.store.image_base64)
        path = self.folder.requests / f"{position}.json"
        if not path.is_file():
            raise CtxError("That request is no longer on disk: it was erased or cleaned away.")
        return json.loads(path.read_bytes())

    def of_task(self, name: str) -> "Session":
        """Return a sub-agent's session: the open one if there is one, or else read from disk."""
        folder = self.folder.task(name)
        if (open_ := self._subsessions.get(name)) and folder.path.is_dir():
            return open_
        return Session(folder, self.kernel_id, self.meter, self.on_disk_error, self.masks)

    def adopt(self, task: str, session: "Session") -> None:
        """Keep a sub-agent's open session, so that an erasure reaches it while it works."""
        self._subsessions[task] = session

    def save_file(self, name: str, text: str) -> None:
        path = self.folder.path / name
        try:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            self.on_disk_error(error)
