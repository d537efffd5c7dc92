import pytest

from tests.soak import Soak


@pytest.mark.slow
def test_a_short_soak_loses_nothing(api, project, environment):
    soak = Soak(api, project, environment, seed=1)
    soak.run(steps=150)
    assert soak.tally["prompts_kept"] > 5 and soak.tally["Compacted"] > 0
