"""Times `platform plan` against ruamel.yaml merely loading the same files, and a saved edit going live.

Exits with 1 if a target is missed. Run it on an idle machine, or with --cpu on a busy one.
"""

import argparse
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import httpx
from ruamel.yaml import YAML

MIN_SPEEDUP = 3.0
MAX_GROWTH = 1.5
"""How much more a manifest may cost between the two largest sizes than between the two smallest."""
MAX_RELOAD = 0.3
RELOAD_SIZES = (100, 1000)
PATIENCE = 120

MANIFESTS = {
    "agents.d/team-N/agent.yaml": """\
kind: Agent
name: support-N
description: Answers the tickets of team N.
model: openai/gpt-4o-mini
instructions: |
  You answer the support tickets of team N at {{ vars.company }}.
  Be brief, cite the handbook, and ask before you change an account.
skills: [triage-N, digest-N]
budget: {usd: 0.50, steps: 200, time: 10m}
grants:
  - handbook-N
  - allow: memory.*
  - allow: http.post
    where: {host: tickets-N.example.com}
    approval: required
    limit: 20/day
  - deny: memory.delete
""",
    "agents.d/team-N/grant.yaml": """\
kind: Grant
name: handbook-N
rules:
  - allow: http.get
    where: {host: [handbook-N.example.com, "*.example.org"]}
  - allow: [fs.read, fs.list]
    where: {path: teams/N/**}
""",
    "agents.d/team-N/trigger.yaml": """\
kind: Trigger
name: ticket-N
webhook: {verify: github, secret: TICKETS_SECRET}
when: "{{ event.body.action == 'opened' and event.body.team == N }}"
agent: support-N
skill: triage-N
with: {number: "{{ event.body.ticket.number }}", title: "{{ event.body.ticket.title }}"}
""",
    "skills.d/team-N/triage.yaml": """\
kind: Skill
name: triage-N
description: Classify a ticket of team N and label it.
inputs:
  number: integer
  title: string
  body: {type: [string, "null"], default: null}
steps:
  classify:
    llm: |
      Classify this ticket of team N: {{ inputs.title }}
      {{ inputs.body or "" }}
    schema:
      type: object
      required: [label]
      properties: {label: {enum: [bug, billing, team-N]}}
  label:
    tool: http.post
    with:
      url: "https://tickets-N.example.com/{{ inputs.number }}/labels"
      json: {labels: ["{{ steps.classify.label }}"]}
    when: "{{ steps.classify.label != 'team-N' }}"
    retry: {attempts: 3, backoff: 2s}
output: "{{ steps.classify.label }}"
""",
    "skills.d/team-N/digest.yaml": """\
kind: Skill
name: digest-N
description: Say what team N has seen.
steps:
  seen:
    tool: memory.get
    with: {key: seen-N, default: []}
  summary:
    value: "Team N has seen {{ steps.seen | length }} tickets."
output: "{{ steps.summary }} Edition 0."
""",
}
EDITED = "skills.d/team-0/digest.yaml"


class Timings(NamedTuple):
    ruamel: float
    cold: float
    changed: float


class Sample:
    """A generated project, with a parse cache of its own."""

    def __init__(self, folder: Path, size: int) -> None:
        self.root, self.cache, self.edition = folder / "project", folder / "home", 0
        for team in range(size // len(MANIFESTS)):
            for path, text in MANIFESTS.items():
                file = self.root / path.replace("N", str(team))
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(re.sub(r"\bN\b", str(team), text))
        (self.root / "platform.yaml").write_text("vars: {company: Acme}\n")
        self._command = [sys.executable, "-m", "agentsd_cli", "-C", str(self.root)]
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("PLATFORM_")}
        self._environment |= {"HOME": str(self.cache), "XDG_CACHE_HOME": str(self.cache), "TICKETS_SECRET": "benchmark"}

    def platform(self, *arguments: str, expect: str) -> None:
        done = subprocess.run([*self._command, *arguments], env=self._environment, capture_output=True, text=True)
        if done.returncode or expect not in done.stdout:
            sys.exit(f"platform {arguments[0]} did not print '{expect}':\n{done.stderr}{done.stdout[-2000:]}")

    def serve(self, log: Path) -> subprocess.Popen[bytes]:
        with log.open("w") as file:
            command = [*self._command, "serve", "--watch", "--port", "0"]
            return subprocess.Popen(command, env=self._environment, stdout=file, stderr=file)

    def edit(self) -> None:
        self.edition += 1
        file = self.root / EDITED
        file.write_text(re.sub(r"Edition \d+", f"Edition {self.edition}", file.read_text()))

    def load_with_ruamel(self) -> None:
        yaml = YAML(typ="safe", pure=True)
        for file in self.root.glob("*.d/*/*.yaml"):
            yaml.load(file.read_text())


def cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_plans(sample: Sample, size: int, rounds: int, clock: Callable[[], float]) -> Timings:
    def best(work: Callable[[], None], prepare: Callable[[], None] = lambda: None) -> float:
        times = []
        for _ in range(rounds):
            prepare()
            start = clock()
            work()
            times.append(clock() - start)
        return min(times)

    ruamel = best(sample.load_with_ruamel)
    cold = best(
        lambda: sample.platform("plan", expect=f"Plan: {size:,} to create."),
        lambda: shutil.rmtree(sample.cache, ignore_errors=True),
    )
    sample.platform("apply", "--yes", expect="Applied revision 1")
    return Timings(ruamel, cold, best(lambda: sample.platform("plan", expect="Plan: 1 to update."), sample.edit))


def time_reloads(sample: Sample) -> list[float]:
    """From just before each save until a run over HTTP has answered with the edit."""
    log = sample.root.parent / "server.log"
    with sample.serve(log) as server:
        try:
            wait_until(lambda: server.poll() is not None or "serving" in log.read_text())
            address = re.search(r"serving .* on (http://\S+)", log.read_text()) or sys.exit(log.read_text())
            token = (sample.root / ".platform" / "token").read_text().strip()
            with httpx.Client(
                base_url=address[1], headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE, trust_env=False
            ) as client:

                def is_live() -> bool:
                    run = client.post("/api/v1/runs", json={"agent": "support-0", "skill": "digest-0", "wait": True})
                    return str(run.raise_for_status().json()["output"]).endswith(f"Edition {sample.edition}.")

                wait_until(is_live)
                times = []
                for _ in range(10):
                    time.sleep(0.4)
                    start = time.perf_counter()
                    sample.edit()
                    wait_until(is_live)
                    times.append(time.perf_counter() - start)
                return times
        finally:
            server.terminate()


def wait_until(condition: Callable[[], bool]) -> None:
    give_up = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > give_up:
            sys.exit("gave up waiting for the server")
        time.sleep(0.01)


def verdicts(timings: dict[int, Timings], reloads: dict[int, list[float]]) -> list[tuple[bool, str]]:
    found = []
    if 1000 in timings:
        speedup = timings[1000].ruamel / timings[1000].changed
        found.append((speedup >= MIN_SPEEDUP, f"one of 1,000 changed: {speedup:.1f}x ruamel (target {MIN_SPEEDUP:g}x)"))
    sizes = sorted(timings)
    for case in ("cold", "changed") if len(sizes) > 2 else ():
        first, last = (
            (getattr(timings[large], case) - getattr(timings[small], case)) / (large - small)
            for small, large in (sizes[:2], sizes[-2:])
        )
        text = f"growth, {case}: {first * 1000:.2f}, then {last * 1000:.2f} ms a manifest (at most {MAX_GROWTH:g}x)"
        found.append((last <= MAX_GROWTH * first, text))
    for size, times in reloads.items():
        median = statistics.median(times)
        text = f"save to live among {size:,}: median {median * 1000:.0f} ms, worst {max(times) * 1000:.0f} ms"
        found.append((median <= MAX_RELOAD, f"{text} (target {MAX_RELOAD * 1000:.0f} ms)"))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000], help="multiples of 5")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of so many")
    parser.add_argument("--cpu", action="store_true", help="time plans by CPU time")
    options = parser.parse_args()
    timings, reloads = {}, {}
    print("manifests   ruamel  plan, cold  vs ruamel  plan, one changed  vs ruamel")
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            sample = Sample(Path(folder), size)
            timings[size] = time_plans(sample, size, options.rounds, cpu_time if options.cpu else time.perf_counter)
            ruamel, cold, changed = timings[size]
            row = f"{size:9,} {ruamel:7.2f}s {cold:10.2f}s {ruamel / cold:9.2f}x {changed:17.2f}s"
            print(f"{row} {ruamel / changed:9.2f}x", flush=True)
            if size in RELOAD_SIZES:
                reloads[size] = time_reloads(sample)
    found = verdicts(timings, reloads)
    for met, text in found:
        print(f"{'met   ' if met else 'MISSED'} {text}")
    return 0 if all(met for met, _ in found) else 1


if __name__ == "__main__":
    sys.exit(main())
