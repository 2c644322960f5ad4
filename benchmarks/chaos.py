"""The chaos test at length.

python -m benchmarks.chaos [KILLS] [SEED]
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.chaos import Chaos
from tests.support.sandbox import Sandbox


def main(kills=1000, seed=0):
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder, closing(Sandbox(Path(folder, "project"))) as project:
        for name, count in Chaos(project, seed).run(kills).items():
            print(f"{count:9,} {name}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
