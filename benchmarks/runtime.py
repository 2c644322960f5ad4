"""Compares agentsd with the faster of LangGraph and DBOS on each workload, and exits with 1 if a target is missed.

    python -m benchmarks.runtime [--rounds N] [WORKLOAD ...]

The peers are installed in .cache/peers. Stores are made in TMPDIR, which must be a real disk: a sync costs nothing on
tmpfs. With BENCHMARK_POSTGRES set to a database's URL, DBOS also runs on that.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.instant_model import instant_model

ROOT = Path(__file__).parent.parent
PEERS = ROOT / ".cache/peers"


class Workload(NamedTuple):
    title: str
    unit: str
    at_least: float
    aim: float


WORKLOADS = {
    "many": Workload("100 runs of 10 steps at once", "steps/s", 15, 25),
    "fan-out": Workload("Fan-out of 200", "ms", 8, 15),
    "chain": Workload("One run of 10 steps", "ms", 1.2, 2),
    "long": Workload("One run of 1,000 steps", "ms", 1.2, 2),
    "loop": Workload("Agent loop, one run", "ms", 1.8, 2.5),
    "loops": Workload("50 agent loops at once", "runs/s", 5, 7),
    "cold": Workload("Cold start, one step", "ms", 1, 2),
}


def contenders(workload):
    if workload in ("loop", "loops"):
        return ["agentsd", "agentsd:litellm", "langgraph"]
    postgres = ["dbos:postgres"] if os.environ.get("BENCHMARK_POSTGRES") else []
    plain = ["dbos:plain"] if workload in ("many", "chain", "long") else []
    return ["agentsd", "langgraph", "dbos:wal", *plain, *postgres]


def install_peers():
    if not PEERS.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    requirements = ROOT / "benchmarks/contenders/requirements.txt"
    subprocess.run([PEERS / "bin/python", "-m", "pip", "install", "--quiet", "-r", requirements], check=True)


def once(who, workload, url):
    python = sys.executable if who.startswith("agentsd") else PEERS / "bin/python"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [python, "-m", "benchmarks.workloads", who, workload, url]
    done = subprocess.run(command, cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def compare(name, rounds, url):
    """The contenders take turns, each in a new process, and each one's median round counts."""
    workload, results = WORKLOADS[name], {who: [] for who in contenders(name)}
    for _ in range(rounds):
        for who, its in results.items():
            its.append(once(who, name, url))
    medians = {who: sorted(its, key=lambda result: result["value"])[rounds // 2] for who, its in results.items()}
    speed = {who: 1 / it["value"] if workload.unit == "ms" else it["value"] for who, it in medians.items()}
    best = max(speed[who] for who in speed if not who.startswith("agentsd"))
    met = speed["agentsd"] / best >= workload.at_least
    print(f"\n{workload.title}: at least {workload.at_least}×, aim {workload.aim}×{'' if met else '. MISSED'}")
    for who, it in medians.items():
        latency = f"p99 {it['p99_ms']:8.1f} ms, worst {it['worst_ms']:8.1f} ms"
        print(f"  {who:16} {it['value']:10,.1f} {workload.unit:8} {speed[who] / best:6.2f}×   {latency}", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    install_peers()
    with instant_model() as url:
        met = [compare(name, options.rounds, url) for name in options.workloads or WORKLOADS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
