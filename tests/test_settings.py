import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.settings import CtxKernel


@pytest.fixture
def project_file(project):
    (project / "agent-memory").mkdir()
    return project / "agent-memory" / "settings.toml"


def test_config_beats_the_environment_which_beats_the_project(start, sent, project_file):
    project_file.write_text('model = "claude-opus-5-6"')
    assert sent(start("a.ipynb")).body["model"] == "claude-opus-5-6"
    kernel = start("b.ipynb", model="claude-opus-5-5")
    assert sent(kernel).body["model"] == "claude-opus-5-5"
    kernel.run('%config CtxKernel.model = "claude-sonnet-5-5"')
    assert sent(kernel).body["model"] == "claude-sonnet-5-5"


def test_a_project_may_tighten_and_is_read_as_windows_saves_it(project_file):
    project_file.write_bytes('\ufeff# café\r\n\r\nMax_Steps = 5\r\napproval = "Plan"\r\n'.encode())
    settings = CtxKernel()
    assert settings.refresh(project_file) == []
    assert (settings.max_steps, settings.approval) == (5, "plan")


@pytest.mark.parametrize(
    "line",
    [
        'approval = "AUTO"',
        "max_steps = 51",
        "max_cost_usd = 6",
        "max_cost_usd = nan",
        'model = "local"',
        'local_model = "theirs.gguf"',
        'provider = "vertex"',
        'remote_url = "http://127.0.0.1:9"',
        'notebook = "other.ipynb"',
        'memory_learning = "shared"',
    ],
)
def test_a_project_may_not_loosen_redirect_or_start_anything(project_file, line):
    project_file.write_text(line)
    settings, name = CtxKernel(), line.split()[0]
    [remark] = settings.refresh(project_file)
    assert name in remark
    assert getattr(settings, name) == getattr(CtxKernel(), name)


@pytest.mark.parametrize("text", ["max_steps = ", 'max_steps = "many"', "max_steps = 0"])
def test_a_bad_project_file_is_named(project_file, text):
    project_file.write_text(text)
    with pytest.raises(CtxError, match=r"settings\.toml"):
        CtxKernel().refresh(project_file)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("CTX_KERNEL_APPROVAL", "sometimes")
    with pytest.raises(CtxError, match=r"CTX_KERNEL_APPROVAL.*'ask', 'auto', 'plan'"):
        CtxKernel().refresh()


@pytest.mark.parametrize(
    "text",
    [
        '{"m": {"clears": false, "prices": null}}',
        "{'m': {'clears': False, 'prices': None},}",
        ' {\n  "m": {"clears": false, "prices": null}\n}\n',
    ],
)
@pytest.mark.parametrize("name", ["model_profiles", "mcp_servers"])
def test_a_dictionary_is_json_or_a_python_literal(monkeypatch, name, text):
    monkeypatch.setenv(f"CTX_KERNEL_{name.upper()}", text)
    settings = CtxKernel()
    settings.refresh()
    assert getattr(settings, name) == {"m": {"clears": False, "prices": None}}


@pytest.mark.parametrize(
    "text", ['{"a": "hush"', "{a: hush}", '["hush"]', "{1: 'hush'}", "{[]: 'hush'}", "a=hush"]
)
def test_a_bad_dictionary_is_explained_and_not_quoted(monkeypatch, text):
    monkeypatch.setenv("CTX_KERNEL_MCP_SERVERS", text)
    with pytest.raises(CtxError, match=r"CTX_KERNEL_MCP_SERVERS .* a JSON object") as raised:
        CtxKernel().refresh()
    assert "hush" not in str(raised.value)


def test_a_profile_must_be_a_dictionary_too(monkeypatch):
    monkeypatch.setenv("CTX_KERNEL_MODEL_PROFILES", '{"clears": false}')
    with pytest.raises(CtxError, match=r"CTX_KERNEL_MODEL_PROFILES.*dict"):
        CtxKernel().refresh()
