"""Read what version 1 stored: a journal, a session's list of cells, and a notebook's outputs.

Version 1 had other names for some kinds of record, and kept several facts only in the wording of
messages. The patterns here describe what it wrote, and must not follow later changes to that
wording. Every record keeps its position.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctx_kernel.journal import records as r
from ctx_kernel.journal.captions import with_image_offsets
from ctx_kernel.journal.cells import StoredCell
from ctx_kernel.markup import Label, code_digest

SINCE_2 = {"files_read": "versions_read", "files_written": "versions_written"}
_KINDS = {
    "Instructed": "SystemPrompt",
    "Told": "Notice",
    "Briefed": "StateNotice",
    "VariablesTold": "VariablesNotice",
    "Jotted": "ScratchpadEntry",
}
_STATUSES = {"[x]": "done", "[>]": "active", "[ ]": "pending"}
_MEMORY = re.compile(r'^<memory id="(.*?)" version="(\w+)">$', re.MULTILINE)
_TASK = re.compile(r"task-\d+(?= )")
_PAGE = re.compile(r"run-\d+, characters (\d+) to (\d+) of ")
_SECTION = re.compile(
    r"^# (Current State|Task specification|Files and Functions|Errors & Corrections|Worklog"
    r"|Standing Instructions)$",
    re.MULTILINE,
)


# This is how each kind of display began, before displays had labels.
_OLD_STYLES = {
    '<div style="margin-top: 6px">': "prose",
    '<div style="color: var(--jp-ui-font-color2, #666); font-size: 0.9em">': "remark",
    '<div style="border-left: 3px solid var(--jp-warn-color1, #f57c00);': "warning",
    '<div class="highlight" style="border-left: 3px solid var(--jp-brand-color2': "code",
}
_OLD_UNTRACED = "\nFound in no output and no prompt: "
_OLD_OUT_OF_DATE = "The answer below is out of date"


def stored_cells(saved: dict[str, Any]) -> list[StoredCell]:
    """Version 1 knew a cell by its id or as "digest#1", and listed a prompt as "id digest"."""
    cells = {
        key: StoredCell(key, fingerprints=[key[:16]])
        if key[16:17] == "#"
        else StoredCell(key, [key])
        for key in saved["cells"]
    }
    for key, _, fingerprint in (mark.rpartition(" ") for mark in saved["prompts"]):
        earlier = cells[key].fingerprints if key in cells else []
        cells[key] = StoredCell(key, [key], [*earlier, fingerprint], role="prompt")
    return list(cells.values())


def labels_of(data: dict[str, Any]) -> list[Label]:
    """Return the labels that an old display would have today, or none if it is not ours."""
    html, text = str(data.get("text/html")), str(data.get("text/plain"))
    match next((kind for start, kind in _OLD_STYLES.items() if html.startswith(start)), None):
        case "code":
            return [Label("code", code_digest(text.partition("\n")[2]))]
        case "warning":
            return [Label("out of date" if text.startswith(_OLD_OUT_OF_DATE) else "warning", text)]
        case "prose" if _OLD_UNTRACED in text:
            figures = text.rpartition(_OLD_UNTRACED)[2].partition("\n")[0]
            return [Label("untraced", f"{_OLD_UNTRACED[1:]}{figures}", figures.split("; "))]
        case "prose" | "remark":
            return [Label("remark")]
    return []


def renamed(fields: dict[str, Any]) -> dict[str, Any]:
    """Give the fields of one line their current names."""
    fields = {"kernel_id" if name == "life" else name: value for name, value in fields.items()}
    return fields | {"kind": _KINDS.get(fields["kind"], fields["kind"])}


def completed(records: list[r.Record], folder: Path) -> list[r.Record]:
    """Fill in the fields that version 1 lacked. `folder` is the session's folder."""
    recording_cells = {x.id: x.cell for x in records if isinstance(x, r.Recorded) and x.id}
    task_cells = _task_cells(records)
    runs = {record.id: record for record in records if isinstance(record, r.Ran)}
    tools: dict[str, str] = {}  # maps each call's id to its tool

    def complete(record: r.Record) -> r.Record:
        match record:
            case r.Ran():
                text = folder / "tool-results" / f"{Path(record.id).name}.txt"
                return with_image_offsets(_run(record, recording_cells), text)
            case r.Replied():
                tools.update({x["id"]: x["name"] for x in record.blocks if x["type"] == "tool_use"})
            case r.Answered():
                return _answer(record, tools.get(record.call, ""), runs)
            case r.Pinned() if f'<persisted-output id="{record.run}"' in _text(record.content):
                return replace(record, extent="preview")
            case r.Delegated():
                return replace(record, cell=task_cells[record.id])
            case r.Notice(topic="memory"):
                return replace(record, memories=dict(_MEMORY.findall(record.text)))
            case r.Notice(topic="cells", runs=[]) if "New in the user's notebook" in record.text:
                return replace(record, topic="new cells")
            case r.StateNotice() if record.text:
                return _state_notice(record)
            case r.Noted():
                _, *parts = map(str.strip, _SECTION.split(record.text))
                return replace(record, sections=dict(zip(parts[::2], parts[1::2], strict=True)))
            case r.Compacted(method="summary"):
                return replace(record, summary=_between(record.text, "summary").strip())
        return record

    return list(map(complete, records))


def _run(run: r.Ran, recording_cells: dict[str, str]) -> r.Ran:
    if run.failed and not run.erased:
        run = replace(run, error=run.gist.partition(":")[0])
    if run.cell.endswith(" continued"):
        return replace(run, cell=run.cell.removesuffix(" continued"), part="continued")
    recording, is_step, _ = run.cell.partition(" ")
    if run.origin == "saved" and is_step and recording in recording_cells:
        return replace(run, cell=recording_cells[recording], part=run.cell)
    return run


def _answer(answer: r.Answered, tool: str, runs: dict[str, r.Ran]) -> r.Answered:
    text = _text(answer.content)
    if tool == "agent" and (task := _TASK.match(text)):
        answer = replace(answer, task=task[0])
    if tool in ("memory_read", "memory_write"):
        answer = replace(answer, memories=dict(_MEMORY.findall(text)))
    if not answer.runs:
        return replace(answer, declined=text.startswith("Not run: "))
    if tool == "search_history":
        return replace(answer, extent="passages")
    if not (run := runs.get(answer.runs[0])):
        return answer
    if text.startswith(f"{run.id} replaces"):
        return replace(answer, extent="repeat")
    if page := _PAGE.match(text):
        is_cut = int(page[1]) > run.output_start or int(page[2]) < run.length
    else:
        is_short = len(text) < (run.length - run.output_start) * 0.9 - 100
        is_cut = is_short or f'<persisted-output id="{run.id}"' in text
    return replace(answer, extent="preview") if is_cut else answer


def _state_notice(old: r.StateNotice) -> r.StateNotice:
    if old.topic == "plan":
        lines = (line for line in old.text.splitlines() if line[:3] in _STATUSES)
        steps = [{"text": line[4:], "status": _STATUSES[line[:3]]} for line in lines]
        return r.PlanNotice(old.topic, old.text, old.known, steps)
    if old.topic == "index":
        index = _between(old.text, "index").strip("\n").splitlines()
        return r.IndexNotice(old.topic, old.text, old.known, index)
    if old.topic.startswith("skill: "):
        return r.SkillNotice(old.topic, old.text, old.known)
    return old


def _task_cells(records: list[r.Record]) -> dict[str, str]:
    """Map each task to the cell that launched it, or to "" where the journal does not tell."""
    latest = {record.id: record for record in records if isinstance(record, r.Delegated)}
    cells: dict[str, str] = {}
    turn: r.TurnStarted | None = None
    for position, record in enumerate(records):
        if isinstance(record, r.TurnStarted):
            turn = record
        elif isinstance(record, r.TurnEnded):
            turn = None
        elif isinstance(record, r.Delegated) and record.id not in cells:
            if turn and turn.kernel_id == record.kernel_id:  # A killed turn has no end.
                cells[record.id] = turn.cell
            else:
                cells[record.id] = _launching_cell(latest[record.id], records[position + 1 :])
    return cells


def _launching_cell(task: r.Delegated, later: list[r.Record]) -> str:
    """A cell voided its old recording at the launch, and got a new one when its task was done."""
    match later[:1]:
        case [r.Recorded(id="") as voided]:
            return voided.cell
    recorded = [x for x in later if isinstance(x, r.Recorded) and x.recording and not x.turn]
    by_run = (
        x.cell for x in recorded for step in x.recording["steps"] if step["run"] == task.run != ""
    )
    by_prompt = (x.cell for x in recorded if x.recording["prompt"].strip() == task.text.strip())
    return next(by_run, "") or next(by_prompt, "")


def _between(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _text(content: list[r.Block]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text")
