"""How many random cases a test tries. `TEST_EFFORT=10 ./scripts/test` tries ten times as many."""

import os


def cases(usual):
    return usual * int(os.environ.get("TEST_EFFORT", "1"))
