"""The chaos test at length.

python -m benchmarks.chaos [KILLS] [SEED] [temporal]
"""

import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.chaos import Chaos
from tests.support.cluster import Cluster, Temporal
from tests.support.cluster_chaos import ClusterChaos
from tests.support.sandbox import Sandbox


def main(kills=1000, seed=0, engine="embedded"):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chaos-")))
        if engine == "temporal":
            temporal = stack.enter_context(Temporal(folder, durable=True))
            cluster = stack.enter_context(closing(Cluster(folder / "project", temporal, "?takeover=3s")))
            chaos = ClusterChaos(cluster, temporal, int(seed))
        else:
            chaos = Chaos(stack.enter_context(closing(Sandbox(folder / "project"))), int(seed))
        for name, count in chaos.run(int(kills)).items():
            print(f"{count:9,} {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
