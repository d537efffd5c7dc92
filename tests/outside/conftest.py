from contextlib import ExitStack

import pytest

from tests.outside.client import OutsideAgent
from tests.sidebar.conftest import lab, shared_lab  # noqa: F401


@pytest.fixture
def connect(environment):
    with ExitStack() as agents:
        yield lambda *given, **more: agents.enter_context(OutsideAgent(environment, *given, **more))


@pytest.fixture
def agent(connect):
    return connect()
