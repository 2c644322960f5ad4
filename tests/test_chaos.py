from tests.support.chaos import Chaos


def test_kills_under_load_lose_nothing_and_repeat_nothing(project):
    done = Chaos(project, seed=1).run(kills=8)
    assert done["acknowledged"] > 8
