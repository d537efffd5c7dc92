"""Variables and secrets in an entry of mcp_servers."""

import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.plugins.mcp.entries import read_entry

VALUE = "of-no-known-shape"


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    for name, value in {"A": "a", "EMPTY": "", "ODD": "$A${A}\\1", "VALUE": VALUE}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UNSET", raising=False)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("${A}/${A}", "a/a"),
        ("x${EMPTY}", "x"),
        ("${A:-${UNSET}}", "a"),
        ("${EMPTY:-b}${UNSET:-}", "b"),
        ("${UNSET:-${EMPTY:-${A}}}", "a"),
        ('${UNSET:-{"u": "http://h:1"}}', '{"u": "http://h:1"}'),
        ("${ODD}", "$A${A}\\1"),
        ("$${UNSET} costs $5", "${UNSET} costs $5"),
    ],
)
def test_every_part_is_expanded(written, read):
    def entries(text):
        program = {"command": text, "args": [text], "cwd": text, "env": {"K": text}}
        return [program, {"url": text, "headers": {"K": text}}]

    assert [read_entry("s", each).parts for each in entries(written)] == entries(read)


def test_a_shell_script_keeps_its_own_variables_and_sees_the_entrys():
    parts = read_entry("s", {"command": "sh", "args": ["$A ${K}"], "env": {"K": "$A"}}).parts
    assert parts["args"] == ["$A a"] and parts["env"] == {"K": "a"}


def test_an_unset_variable_is_named_with_the_cure():
    with pytest.raises(CtxError, match=r"\['s'\].* lacks UNSET\. .*\$\{UNSET:-value\}"):
        read_entry("s", {"command": "${UNSET}", "args": ["${UNSET}"]})


@pytest.mark.parametrize(
    "written",
    [
        {"command": "x", "args": ["--api-key", "${VALUE}"]},
        {"command": "x", "args": ["--token=${VALUE}"]},
        {"command": "x", "args": ["-e", "DB_PASSWORD=${VALUE}"]},
        {"command": "x", "args": ["--header", "Authorization: Bearer ${VALUE}"]},
        {"command": "x", "args": ["postgresql://me:${VALUE}@db/sales"]},
        {"command": "x", "args": [f"${{UNSET_TOKEN:-{VALUE}}}"]},
        {"command": "x", "env": {"HEADER": "Bearer ${VALUE}"}},
        {"url": "http://127.0.0.1/mcp?team=finance&key=${VALUE}"},
        {"url": "http://127.0.0.1/mcp", "headers": {"X-Api-Key": "${VALUE}", "X-Team": "finance"}},
    ],
)
def test_a_secret_is_known_by_where_it_goes(written):
    assert read_entry("s", written).secrets == {VALUE}


def test_of_other_variables_only_the_random_are_secret(monkeypatch, tmp_path):
    monkeypatch.setenv("HOOK", "Zq8vK2mX7pL4wR9t")
    monkeypatch.setenv("FOLDER", str(tmp_path / "a1b2c3d4e5"))
    written = {"command": "x", "args": ["${HOOK}", "${FOLDER}", "--schema", "${VALUE}"]}
    assert read_entry("s", written).secrets == {"Zq8vK2mX7pL4wR9t"}
