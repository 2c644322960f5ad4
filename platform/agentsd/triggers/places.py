"""Works out from when each schedule counts: its last tick, or else the revision that brought it."""

from collections.abc import Mapping

from agentsd.engines.deployments import Deployment, Deployments
from agentsd.manifests.schedule import Schedule
from agentsd.store.schedules import Place


def declared_schedules(deployment: Deployment) -> dict[str, Schedule]:
    """By the identity of their triggers."""
    found = ((name, Schedule.of(it.spec)) for name, it in deployment.revision.triggers.resources.items())
    return {deployment.identity(name, "Trigger"): schedule for name, schedule in found if schedule}


async def places_in(
    live: Deployment, deployments: Deployments, kept: Mapping[str, Place], now: float
) -> dict[str, Place]:
    """A schedule that some revision on the way lacked, or had otherwise, counts from when it came back."""
    schedules = {identity: str(schedule) for identity, schedule in declared_schedules(live).items()}
    seen = {identity: it for identity, it in kept.items() if it.schedule == schedules.get(identity)}
    since, unsure, later = {}, set(schedules), live
    while True:
        for identity in [it for it in unsure if it in seen and seen[it].revision >= later.number]:
            since[identity] = seen[identity].through
            unsure.remove(identity)
        if not unsure:
            return {identity: Place(schedule, since[identity], live.number) for identity, schedule in schedules.items()}
        earlier = await deployments.numbered(later.number - 1) if later.number > 1 else None
        before = declared_schedules(earlier) if earlier else {}
        for identity in [it for it in unsure if str(before.get(it)) != schedules[it]]:
            since[identity] = min(later.record.applied_at.timestamp(), now)
            unsure.remove(identity)
        later = earlier or later
