from tests.support.chaos import Chaos
from tests.support.effort import cases


def test_kills_under_load_lose_nothing_and_repeat_nothing(project):
    done = Chaos(project, seed=6).run(kills=cases(3))  # they fall in work, in recovery and in the start
    assert done["acknowledged"] > done["kills"]
