import os
import re
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.forks import run_module
from tests.kernels import Kernel
from tests.ladder.desk import Desk
from tests.memory.judge import judge
from tests.standin import StandIn, say

REPOSITORY = Path(__file__).parent.parent
_PASSED_ON = ("PATH", "LANG", "LC_ALL", "TMPDIR")

# A shell's background job ignores SIGINT, and the tests that interrupt themselves would then hang.
signal.signal(signal.SIGINT, signal.default_int_handler)


def quiet_side_jobs(api):
    api.defaults["notes"] = say("# Current State\nUnder way.")
    api.defaults["rules"] = say("NONE")
    api.defaults["compact"] = say("<summary>The work so far.</summary>")
    api.defaults["recall"] = say("[]")
    api.defaults["extract"] = api.defaults["dream"] = say("{}")
    api.defaults["judge"] = judge()


def environment_for(api, home):
    """That of a user with an empty home, who approves everything."""
    home.mkdir()
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
        "HOME": str(home),
        "MPLCONFIGDIR": str(Path.home() / ".cache" / "matplotlib"),  # its font list is slow to make
        "PYTHONPATH": str(REPOSITORY),
        "ANTHROPIC_BASE_URL": api.url,
        "ANTHROPIC_API_KEY": api.key,
        "CTX_KERNEL_APPROVAL": "auto",
        "CTX_KERNEL_MEMORY_LEARNING": "off",  # else a request trails each turn
    }


@pytest.fixture
def api():
    """The model. Any request that breaks a rule of the API fails the test."""
    with StandIn() as api:
        quiet_side_jobs(api)
        yield api
    assert api.violations == []


@pytest.fixture
def seat(tmp_path):
    """Seat an analyst at a server of this flavour. Keywords are settings."""

    def seat(flavour, window=200_000, **settings):
        quiet_side_jobs(api := exits.enter_context(StandIn(window, flavour)))
        return exits.enter_context(Desk(api, tmp_path, **settings))

    with ExitStack() as exits:
        yield seat


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def environment(api, tmp_path):
    """Change it before `start`."""
    return environment_for(api, tmp_path / "home")


@pytest.fixture
def start(project, environment):
    """Start a kernel on a notebook of the project. Keywords are settings."""
    kernels = []

    def start(notebook="analysis.ipynb", load=True, **settings):
        chosen = {f"CTX_KERNEL_{name.upper()}": str(value) for name, value in settings.items()}
        kernels.append(Kernel(project / notebook, environment | chosen, load))
        return kernels[-1]

    yield start
    for kernel in kernels:
        kernel.kill()


@pytest.fixture
def kernel(start):
    return start()


@pytest.fixture
def cli(project, environment):
    """Run `ctx-kernel` in the project, and return all that it printed."""

    def cli(*arguments, fails=False, typed=""):
        code, printed = run_module(
            "ctx_kernel.cli",
            *map(str, arguments),
            typed=typed,
            folder=project,
            environment=environment,
        )
        assert bool(code) == fails, printed
        return printed

    return cli


@pytest.fixture
def sent(api):
    """Have the kernel ask something, and return the request that the model got."""

    def sent(kernel, prompt="What do you see?"):
        api.script(say("Noted."))
        kernel.run(f"%%agent\n{prompt}")
        return [request for request in api.requests if request.source == "agent"][-1]

    return sent


@pytest.fixture
def stored(project):
    """All that ctx-kernel keeps in the project, as one text.

    Times and checksums are left out, since they may hold any short number by chance.
    """

    def stored():
        files = filter(Path.is_file, project.glob(".ctx/**/*"))
        text = "\n".join(path.read_text(errors="replace") for path in files)
        return re.sub(r'"crc": \d+|\b1\d{9}(?:\.\d+|\d{9})\b', "", text)

    return stored
