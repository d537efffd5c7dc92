import json
import subprocess

import pytest

from memdir import MemoryDir
from tests.commands import cli  # noqa: F401
from tests.kernels import PATIENCE
from tests.standin import say


@pytest.fixture
def environment(environment):
    """With memory's background jobs on, as they are for users."""
    del environment["CTX_KERNEL_MEMORY_LEARNING"]
    return environment


@pytest.fixture
def git(project, environment):
    def git(*arguments, cwd=project):
        command = ["git", *map(str, arguments)]
        return subprocess.check_output(command, cwd=cwd, env=environment, encoding="utf-8")

    git("config", "--global", "user.name", "analyst-a")
    git("config", "--global", "user.email", "analyst@example.com")
    git("init", "-q", "-b", "main")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    return git


@pytest.fixture
def store(project):
    """The project's memory, as a colleague writes to it."""
    return MemoryDir(project / "agent-memory", author="analyst-b")


@pytest.fixture
def save(store):
    """Put a file in the folder as an editor would."""

    def save(file, content):
        (store.path / file).parent.mkdir(parents=True, exist_ok=True)
        (store.path / file).write_bytes(content.encode() if isinstance(content, str) else content)

    return save


@pytest.fixture
def reply(api):
    """Script the next answers of a side job, as JSON."""
    return lambda source, *answers: api.script(
        *(say(json.dumps(a)) for a in answers), source=source
    )


@pytest.fixture
def sent(api):
    return lambda source: [request for request in api.requests if request.source == source]


@pytest.fixture
def settle():
    """Wait for a kernel's background jobs."""
    worker = "get_ipython().magics_manager.registry['AgentMagics'].loader.service._worker"
    return lambda kernel: kernel.value(f"{worker}.submit('', lambda: None).result()")


@pytest.fixture
def ask(api, settle):
    """One whole turn, with the jobs that follow it. A slow machine must not cut recall short."""
    recall = "vars(__import__('importlib').import_module('ctx_kernel.plugins.memory.recall'))"

    def ask(kernel, prompt, *steps, answer="Done.", patience=PATIENCE, **options):
        kernel.value(f"{recall}.update(_PATIENCE_SECONDS={patience})")
        api.script(*steps, say(answer))
        cell = kernel.run(f"%%agent\n{prompt}", **options)
        settle(kernel)
        return cell

    return ask
