"""Says when runs cannot get to a worker: at once to those who follow them, and to the operator if it lasts."""

import logging
from collections.abc import Collection

from agentsd.contracts import events
from agentsd.contracts.runs import ANY_WORKER
from agentsd.engines.temporal.delegation import Delegation
from agentsd.engines.temporal.fleet import Fleet
from agentsd.store.workers import BEATS
from agentsd.supplies import Supplies

_log = logging.getLogger("agentsd.engine")

_TEMPORAL = "temporal"


class Outages:
    def __init__(self, supplies: Supplies, fleet: Fleet) -> None:
        self._supplies = supplies
        self._fleet = fleet
        self._down: dict[str, str] = {}
        self._unserved: dict[str, int] = {}
        """For how many beats runs have waited for each place."""

    def note_temporal(self, trouble: str | None) -> None:
        self._report(_TEMPORAL, trouble and f"Temporal cannot be used: {trouble}")

    def note_workers(self) -> None:
        """One has begun to take runs."""
        self._clear([place for place in self._unserved if not self._fleet.lack(place)])

    def beat(self, delegations: Collection[Delegation]) -> None:
        """While Temporal is down, no worker is blamed for not reaching it."""
        wanted = {it.wanted_at for it in delegations if it.wanted_at}
        lacks = {place: lack for place in wanted if (lack := self._fleet.lack(place))}
        for delegation in delegations:
            if delegation.wanted_at and (reason := self._down.get(_TEMPORAL) or lacks.get(delegation.wanted_at)):
                delegation.stall(reason)
        self._clear(self._unserved.keys() - lacks)
        for place in () if _TEMPORAL in self._down else lacks:
            self._unserved[place] = self._unserved.get(place, 0) + 1
            if self._unserved[place] > BEATS:
                self._report(_workers_at(place), lacks[place])

    def _clear(self, places: Collection[str]) -> None:
        for place in places:
            del self._unserved[place]
            self._report(_workers_at(place), None)

    def _report(self, name: str, problem: str | None) -> None:
        if problem and name not in self._down:
            self._down[name] = self._supplies.secrets.mask(problem)
            self._announce(logging.ERROR, name, "down", f"runs wait, since {problem}")
        elif not problem and name in self._down:
            del self._down[name]
            self._announce(logging.INFO, name, "up", "runs go on")

    def _announce(self, level: int, name: str, state: str, reason: str) -> None:
        _log.log(level, "%s: %s", name, reason)
        self._supplies.record(events.ENGINE_HEALTH, {"name": name, "state": state, "reason": reason})


def _workers_at(place: str) -> str:
    return "workers" if place == ANY_WORKER else f"workers labelled {place}"
