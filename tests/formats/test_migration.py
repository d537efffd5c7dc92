"""A journal of version 1, with the names and the wording that its release wrote."""

import json
import shutil
import zlib
from pathlib import Path

import pytest

from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal import file
from ctx_kernel.journal import records as r
from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.plugins.plan import steps_in
from ctx_kernel.session.session import Session

RELEASED = Path(__file__).with_name("1") / "session"


def fail(error):
    raise error


def version_of(path):
    return json.loads(path.read_text().partition("\n")[0])["version"]


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "session") / "journal.jsonl"


@pytest.fixture
def migrated(tmp_path):
    """Write these lines as version 1 did, and open them."""

    def migrated(*records):
        lines = ['{"format": "ctx-kernel journal", "version": 1}']
        for position, record in enumerate(records):
            body = json.dumps(record)[:-1]
            lines.append(f'{body}, "crc": {zlib.crc32(body.encode(), position)}}}')
        (tmp_path / "journal.jsonl").write_text("\n".join(lines) + "\n")
        return Journal(tmp_path / "journal.jsonl", fail).records

    return migrated


def old(kind, **fields):
    return {"kind": kind, **fields}


def ran(id="run-1", origin="user", cell="a", **fields):
    sizes = {"source_digest": "s", "output_digest": "o", "output_start": 17, "length": 20}
    return old("Ran", id=id, origin=origin, cell=cell, life="k", gist="1", **sizes) | fields


def exchange(tool, text, runs=()):
    call = {"type": "tool_use", "id": "c", "name": tool, "input": {}}
    content = [{"type": "text", "text": text}]
    return old("Replied", blocks=[call]), old("Answered", call="c", content=content, runs=runs)


def task(id, **fields):
    return old("Delegated", id=id, text=f"Do {id}", life="k") | fields


def recorded(cell, prompt="", steps=()):
    recording = {"prompt": prompt, "steps": [{"run": run} for run in steps]}
    return old("Recorded", cell=cell, ask="x", id=f"id-{cell}", recording=recording)


def test_reading_writes_nothing(released):
    before = released.read_bytes()
    journal = Journal(released, fail)
    journal.save(sync=True)
    assert len(journal.records) == before.count(b"\n") - 1
    assert released.read_bytes() == before
    view = View.of(journal.records)
    assert (view.turn, view.scratchpad) == (2, ["Two months only."])
    assert view.summary.text == "The work so far."


def test_the_first_write_leaves_version_3_with_every_record(released):
    journal = Journal(released, fail)
    held, added = list(journal.records), [r.Prompted("One"), r.Prompted("Two")]
    for record in added:
        journal.append(record)
    assert version_of(released) == 3
    assert Journal(released, fail).records == held + added


def test_a_rewrite_that_fails_leaves_the_old_file_and_is_tried_again(released, monkeypatch):
    before, errors = released.read_bytes(), []
    journal = Journal(released, errors.append)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(file.os, "fsync", lambda _: fail(OSError("No space left")))
        journal.append(r.Prompted("One"))
    assert len(errors) == 1 and released.read_bytes() == before
    journal.append(r.Prompted("Two"))
    assert Journal(released, fail).records[-2:] == [r.Prompted("One"), r.Prompted("Two")]


def test_a_sub_agents_journal_is_read_and_left_as_it_is(released):
    folder = SessionFolder(released.parent)
    shutil.copytree(RELEASED, folder.task("task-1").path)
    session = Session(folder, "now", Meter(), fail)
    session.record(r.ScratchpadEntry("New"))
    assert session.of_task("task-1").records == session.records[:-1]
    assert (version_of(released), version_of(folder.task("task-1").journal)) == (3, 1)


def test_runs_get_their_cell_part_and_error(migrated):
    _, rest, step, failed = migrated(
        recorded("ask"),
        ran(cell="a continued"),
        ran("run-2", "saved", "id-ask run-7"),
        ran("run-3", failed=True, gist="KeyError: 'a: b'"),
    )
    assert (rest.cell, rest.part) == ("a", "continued")
    assert (step.cell, step.part) == ("ask", "id-ask run-7")
    assert (failed.cell, failed.part, failed.error, rest.error) == ("a", "", "KeyError", "")


def test_images_get_the_offsets_of_their_captions(migrated, tmp_path):
    (tmp_path / "tool-results").mkdir()
    text = "1\n--- output ---\né\n[image 1]\nmore\n[image 2]\n"
    (tmp_path / "tool-results/run-1.txt").write_bytes(text.encode())
    [run] = migrated(ran(images=[{"type": "image", "file": name} for name in "ab"]))
    assert [image["offset"] for image in run.images] == [2, 17]


def test_tasks_get_the_cell_that_launched_them(migrated):
    records = migrated(
        old("TurnStarted", cell="turn", life="k", at=0),
        task("task-1"),
        old("TurnEnded", outcome="answered"),
        task("task-1", state="done"),
        old("TurnStarted", cell="killed", life="earlier", at=0),
        task("task-2"),
        task("task-3"),
        task("task-4"),
        old("Recorded", cell="voided", ask="x"),
        task("task-5"),
        task("task-3", run="run-4"),
        recorded("by run", steps=["run-4"]),
        recorded("by prompt", "Do task-2"),
    )
    assert {(x.id, x.cell) for x in records if isinstance(x, r.Delegated)} == {
        ("task-1", "turn"),
        ("task-2", "by prompt"),
        ("task-3", "by run"),
        ("task-4", "voided"),
        ("task-5", ""),
    }


@pytest.mark.parametrize(
    ("tool", "text", "runs", "fields"),
    [
        ("python", "Not run: the user declined.", [], {"declined": True}),
        ("python", "run-1\n<output>\nNot run: 3\n</output>", ["run-1"], {}),
        ("agent", "task-2 has started.", [], {"task": "task-2"}),
        ("python", 'run-1\n<persisted-output id="run-1" …', ["run-1"], {"extent": "preview"}),
        ("read_output", "run-1 replaces run-0, with the same", ["run-1"], {"extent": "repeat"}),
        ("read_output", "run-1, characters 0 to 18 of 20", ["run-1"], {"extent": "preview"}),
        ("search_history", "run-1, offset 0:\n1", ["run-1"], {"extent": "passages"}),
        ("memory_read", '<memory id="a-1" version="ab12">\nA', [], {"memories": {"a-1": "ab12"}}),
    ],
)
def test_results_get_what_their_wording_said(migrated, tool, text, runs, fields):
    *_, answer = migrated(ran(), *exchange(tool, text, runs))
    assert answer == r.Answered("c", [{"type": "text", "text": text}], runs=runs, **fields)


def test_notices_and_notes_get_what_their_wording_said(migrated):
    records = migrated(
        old("Briefed", topic="plan", text="<notebook>\nYour plan:\n[x] Load\n[>] Sum\n</notebook>"),
        old("Briefed", topic="index", text="The index\n<index>\n- a\n- b\n</index>\n</notebook>"),
        old("Briefed", topic="skill: plots", text="The skill plots"),
        old("Told", topic="memory", text='Recalled\n<memory id="a-1" version="ab12">\nA'),
        old("Noted", text="# Worklog\n\n# Standing Instructions\n- Use euros", through=1),
    )
    view = View.of(records)
    assert steps_in(view) == [("done", "Load"), ("active", "Sum")]
    assert records[1].lines == ["- a", "- b"] and isinstance(records[2], r.SkillNotice)
    assert view.memories() == {("a-1", "ab12")}
    assert view.notes.sections == {"Worklog": "", "Standing Instructions": "- Use euros"}
