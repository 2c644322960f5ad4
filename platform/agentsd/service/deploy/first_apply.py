"""What a deployed server does with the files that it starts on."""

import logging

from agentsd.service.platform import Platform

_log = logging.getLogger("agentsd.server")


async def apply_if_first(platform: Platform) -> None:
    """Only an empty state takes them. A restart must neither widen anything nor undo a later apply or rollback."""
    if live := await platform.core.live():
        if await platform.applied.files() != "applied":
            _log.warning(
                "the files here differ from revision %s, which stays; to change it, run `platform --server URL apply`",
                live.number,
            )
        return
    plan = await platform.revisions.plan_exactly()
    if record := await platform.apply(plan):
        _log.info("applied revision %s: %s", record.number, record.summary)
    for name, users in plan.impact.missing_secrets.items():
        _log.warning("the secret %s is not set, for %s", name, ", ".join(users))
