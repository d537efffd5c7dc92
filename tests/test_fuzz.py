"""Whatever we parse ourselves gives a result or a plain error, and never a crash."""

import ast
import json
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_kernel.context import notes, summary
from ctx_kernel.context.request import build_request
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.python.magics import keep_prompts_literal
from ctx_kernel.python.options import AGENT_OPTIONS, split_options
from ctx_kernel.recordings import recording
from memdir import MemoryDir
from memdir.check import check

fuzzed = settings(max_examples=200, deadline=None, derandomize=True, database=None)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
RECORDS = [
    r.Profile("claude", 10_000, 1000),
    r.TurnStarted("cell", "life", 1.0),
    r.Prompted("Why?"),
    r.Replied([{"type": "tool_use", "id": "a", "name": "python", "input": {"code": "1"}}]),
    r.Ran("run-1", "agent", "", "life", "s", "o", 1, 2, "1"),
    r.Answered("a", [{"type": "text", "text": "1"}], runs=["run-1"]),
    r.Cleared(["a"]),
    r.TurnEnded("answered"),
]


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=14).map("".join)


@st.composite
def mutated(draw, value):
    """With one part, at any depth, dropped or replaced."""
    if not (isinstance(value, dict | list) and value) or not draw(st.integers(0, 5)):
        return draw(JSON)
    value = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 5)):
        value[key] = draw(mutated(value[key]))
    else:
        del value[key]
    return value


def fail(error):
    raise error


@fuzzed
@given(made_of(*AGENT_OPTIONS, "--", " ", "=", '"', "\n"))
def test_magic_arguments(line):
    with suppress(CtxError):
        options, rest = split_options("%%agent", line, AGENT_OPTIONS)
        assert options.keys() <= AGENT_OPTIONS.keys() and line.strip().endswith(rest)


@fuzzed
@given(made_of("'", '"""', "\\", "{x}", "$x", "?", "\n", ">>> ", "%%agent"))
def test_a_prompt_survives_as_written(prompt):
    [python] = keep_prompts_literal(["%%agent\n", *f"{prompt}\n".splitlines(keepends=True)])
    assert ast.literal_eval(ast.parse(python).body[0].value.args[2]) == f"{prompt}\n"


@fuzzed
@given(st.data())
def test_a_journal_with_a_changed_line_opens_or_is_refused(data):
    with tempfile.TemporaryDirectory() as folder:
        Journal(path := Path(folder, "journal.jsonl"), fail).replace_all(RECORDS)
        lines = data.draw(mutated([json.loads(line) for line in path.read_text().splitlines()]))
        lines = lines if isinstance(lines, list) else [lines]
        path.write_text(written := "".join(f"{json.dumps(line)}\n" for line in lines))
        with suppress(CtxError):
            build_request(View.of(Journal(path, fail).records), lambda name: None)
        assert path.read_text() == written


@fuzzed
@given(st.integers(0, 900))
def test_a_journal_cut_anywhere_keeps_its_whole_records_and_goes_on(length):
    with tempfile.TemporaryDirectory() as folder:
        Journal(path := Path(folder, "journal.jsonl"), fail).replace_all(RECORDS)
        path.write_bytes(kept := path.read_bytes()[:length])
        Journal(path, fail).append(r.ScratchpadEntry("next"))
        whole = max(0, kept.count(b"\n") - 1)
        assert Journal(path, fail).records == [*RECORDS[:whole], r.ScratchpadEntry("next")]


@settings(fuzzed, max_examples=100)
@given(
    made_of("- [", "](", "a.md", "../x.md", ") — ", "[[", "]]", "\n", "\r\n", "<<<<<<< ", "# "),
    made_of("name: ", "type: ", "tags: ", "data:", "metadata:", "date: ", "format: ", "\n", "  ")
    | made_of("[", "{", "&a ", "*a", "!!python/object ", "2026-13-01", ": ", "\n", "tags: "),
)
def test_an_index_and_front_matter(index, front_matter):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "MEMORY.md").write_bytes(index.encode())
        Path(folder, "a.md").write_bytes(f"---\n{front_matter}\n---\nOtters.".encode())
        store = MemoryDir(folder, author="tester")
        assert bool(store.search("otters")) != bool(store.skipped())
        store.apply(check(store).repair)
        store.add("Badgers dig.")
        assert len(store.search("badgers")) == 1


_STEP = recording.Step("python", {"code": "1"})
_GROUND = recording.Dependency("run-1", "cell", "source", recording.RecordedResult())


@fuzzed
@given(
    mutated(asdict(recording.Recording("id", "ask", "Why?", "So.", "m", "d", [_STEP], [_GROUND])))
)
def test_recordings(written):
    with suppress(CtxError):
        assert asdict(recording.parse(written)) == written


@fuzzed
@given(made_of("<analysis>", "</analysis>", "<summary>", "</summary>", "\n", "# ", *notes.SECTIONS))
def test_summaries_and_notes(reply):
    assert "hidden" not in summary.summary_in(f"<analysis>hidden</analysis>{reply}")
    assert notes.sections_of(reply).keys() <= set(notes.SECTIONS)


@fuzzed
@given(st.lists(made_of("\r", "\n", "\x08", "\x1b", "[31m", "[A", "]0;", "\x07", "text")))
def test_terminal_codes_never_reach_the_model(writes):
    outputs = [{"output_type": "stream", "name": "stdout", "text": text} for text in writes]
    assert not {"\r", "\x08", "\x1b"} & set("".join(transcript(outputs, str)))
