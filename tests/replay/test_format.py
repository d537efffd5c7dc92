import hmac
import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_kernel.errors import CtxError
from ctx_kernel.recordings import signing
from ctx_kernel.recordings.recording import Dependency, RecordedResult, Recording, Step, parse
from ctx_kernel.replay import plain

WHOLE = Recording(
    "id",
    "ask",
    "Why?",
    "So.",
    steps=[Step("python", {"code": "1"}, "run-2", result=RecordedResult("a", "b"))],
    grounds=[Dependency("run-1", "load", "c", RecordedResult("d", "e"))],
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def places(part):
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield part, key
            yield from places(part[key])


@settings(deadline=None)  # the first example imports pydantic
@given(st.data(), JSON, st.booleans())
def test_a_damaged_recording_is_read_as_written_or_refused_plainly(data, value, removed):
    written = asdict(WHOLE)
    assert parse(written) == WHOLE
    part, key = data.draw(st.sampled_from(list(places(written))))
    part[key] = value
    if removed:
        del part[key]
    try:
        read = parse(written)
    except CtxError as error:
        assert "damaged" in str(error) or "newer" in str(error)
    else:
        assert json.dumps(asdict(read)) == json.dumps(written | {"version": WHOLE.version})


def test_the_signature_of_a_first_version_recording_still_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(signing, "user_key", lambda: b"key")
    names = "id ask prompt answer model date proposal"
    written = dict.fromkeys(names.split(), "x") | {"version": 1}
    written |= {"steps": [], "grounds": [], "signatures": []}
    content = json.dumps([str(tmp_path), written], sort_keys=True).encode()
    read = parse(written | {"signatures": [hmac.new(b"key", content, "sha256").hexdigest()]})
    assert signing.is_signed(read, tmp_path)
    assert not signing.is_signed(replace(read, private="data"), tmp_path)


@pytest.mark.parametrize(
    ("code", "line", "state"),
    [
        ("a = 1\nb = oops\nc = 3", 2, {"a": 1}),
        ("a = 1; b = oops", 1, {"a": 1}),
        ("\n\nif True:\n    a = '''x\ny'''\n    oops", 4, {"a": "x\ny"}),
        ("a = 1\nb = oops", 0, {"a": 1}),  # the traceback gave no line
        ("a = (", 0, {}),
    ],
)
def test_a_step_that_raised_leaves_the_same_state(code, line, state):
    names = {}
    exec(plain.working_code(Step("python", {"code": code}, "", "", "NameError", line)), {}, names)
    assert names == state


def test_steps_of_other_tools_become_plain_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edit = Step("edit_file", {"path": "out/a.txt", "old": "é", "new": "é'\n"})
    child = [
        {"tool": "python", "input": {"code": code}, "error": error}
        for code, error in [("rows.append(2)\noops", "NameError"), ("n = len(rows)", "")]
    ]
    task = {"isolation": "none", "variables": ["rows"], "bring_back": ["n"], "steps": child}
    names = {"rows": [1]}
    for step in [
        Step("write_file", {"path": "out/a.txt", "content": "café"}),
        *(edit, edit),
        Step("shell", {"command": "cp out/a.txt 'b c.txt'"}),
        Step("repeat_task", task),
    ]:
        exec(plain.as_python(step), names)
    assert (tmp_path / "b c.txt").read_text("utf-8") == "café'\n"
    assert (names["rows"], names["n"]) == ([1], 2)
    assert plain.as_python(Step("repeat_task", task | {"isolation": "remote"})) is None


@pytest.mark.parametrize(
    ("damage", "place"),
    [
        (lambda x: x.pop("model"), "its top level"),
        (lambda x: x.update(more=1), "its top level"),
        (lambda x: x.update(version=0), "version"),
        (lambda x: x["steps"][0].pop("tool"), "steps.0"),
        (lambda x: x["steps"][0].update(error_line="1"), "steps.0.error_line"),
        (lambda x: x["steps"][0]["input"].update(more=1), "steps.0.input"),
        (lambda x: x["steps"][0]["input"].update(code=1), "steps.0.input.code"),
        (lambda x: x["grounds"][0]["result"].pop("text"), "grounds.0.result"),
    ],
)
def test_the_damage_is_named_by_its_place(damage, place):
    damage(written := asdict(WHOLE))
    with pytest.raises(CtxError, match=f"damaged, at {place}, so"):
        parse(written)
