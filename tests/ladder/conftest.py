from contextlib import ExitStack
from itertools import count

import pytest

from tests.ladder.desk import Desk
from tests.standin import StandIn, say


@pytest.fixture
def open_desk(tmp_path):
    """Seat an analyst at a new stand-in. Notes fail unless a test scripts them."""
    numbers, apis = count(), []

    def open_desk(window=1_000_000, flavour="anthropic", **settings):
        apis.append(api := exits.enter_context(StandIn(window, flavour)))
        api.defaults["compact"] = say("<summary>The work so far.</summary>")
        api.defaults["rules"] = say("NONE")
        api.defaults["extract"] = say("{}")
        (folder := tmp_path / f"project-{next(numbers)}").mkdir()
        return exits.enter_context(Desk(api, folder, **{"budget_tokens": 40_000} | settings))

    with ExitStack() as exits:
        yield open_desk
    assert [violation for api in apis for violation in api.violations] == []


@pytest.fixture
def desk(open_desk):
    """A budget of 40,000: every size is a fifth of the default."""
    return open_desk()
