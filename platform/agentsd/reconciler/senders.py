"""The widenings that concern a Trigger: who may start its runs, for whom, and what it is told."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentsd.compiler.expansion import vars_read
from agentsd.compiler.revision import Revision
from agentsd.contracts.channels import ABOUT_RUNS
from agentsd.contracts.values import as_text, digest, encode
from agentsd.manifests.trigger import Trigger
from agentsd.reconciler.permissions import Permission, widened
from agentsd.templates import analyze


def trigger_widenings(
    before: Revision, after: Revision, former: str, name: str, new_names: dict[str, str]
) -> Iterator[Permission]:
    """`new_names` are those of the renamed agents, by their old ones."""
    old, new = before.triggers.get(former), after.triggers[name]
    yield from _check(old, new, after)
    if old and not ((old.webhook and new.webhook) or (old.event and old.event == new.event)):
        old = None  # it had other senders
    if old:
        yield from _redirection(old, new, new_names)
    if old and old.webhook and old.when is not True and new.when is True:
        yield widened(new.agent, f"the `when` of {name}", "every delivery starts a run", old.when, None)

    # No grant governs what the platform tells a trigger, or for whom a trigger acts.
    if (new.event or "").startswith(ABOUT_RUNS) and not (old and old.when is True):
        was, now = old and _meaning(before, old, "when"), _meaning(after, new, "when")
        if was != now:
            reason = "it is told of other agents' and users' runs, with their output and errors"
            yield widened(new.agent, new.source, reason, was, "every run" if new.when is True else now)
    if new.event or old:
        was, now = old and _meaning(before, old, "user"), _meaning(after, new, "user")
        if now not in (None, was):
            reason = "one user's event may start a run for another" if new.event else "its runs act for other users"
            yield widened(new.agent, f"the user of {name}", reason, was, now)


def _meaning(revision: Revision, trigger: Trigger, field: str) -> str | None:
    """A field's template, with the vars that it reads."""
    if (value := getattr(trigger, field)) is None:
        return None
    text = as_text(value)
    read = vars_read(analyze(text), revision.triggers.resources[trigger.name].vars)
    return f"{text} with the vars {encode(read)}" if read else text


def _check(old: Trigger | None, new: Trigger, after: Revision) -> Iterator[Permission]:
    was, now = old and old.webhook, new.webhook
    old_check = was and was.model_dump(exclude_defaults=True)
    if now and now.verify == "none":
        check = f"no check (trigger {digest(after.triggers.resources[new.name])[:32]})"
        yield widened(new.agent, new.source, "anyone may start these runs", old_check, check)
    elif now and was and now.model_copy(update={"wait": was.wait}) != was:
        reason = "senders are checked differently"
        changed = widened(new.agent, new.source, reason, old_check, now.model_dump(exclude_defaults=True))
        yield replace(changed, change="narrowed") if was.verify == "none" else changed
    elif now and was and now.wait and not was.wait:
        yield widened(new.agent, new.source, "its senders are given the runs' output", None, None)


def _redirection(old: Trigger, new: Trigger, new_names: dict[str, str]) -> Iterator[Permission]:
    """A message can lead to any of the agent's skills, so one skill in its place is no more."""
    if new_names.get(old.agent, old.agent) != new.agent or old.skill not in (None, new.skill):
        was, now = (f"{it.agent}, {f'the skill {it.skill}' if it.skill else 'a message'}" for it in (old, new))
        yield widened(new.agent, new.source, "its senders start other work", was, now)
