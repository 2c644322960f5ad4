"""The widenings that are not about a rule: budgets, workspaces, triggers, code and models."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.project import DEFAULT_BUDGETS
from agentsd.compiler.revision import Revision
from agentsd.contracts.channels import ABOUT_RUNS
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import digest
from agentsd.manifests.agent import Agent, Budget
from agentsd.manifests.trigger import Trigger
from agentsd.policy.arguments import Shape
from agentsd.reconciler.changes import Change
from agentsd.reconciler.destinations import ModelsDiff
from agentsd.reconciler.permissions import Permission, widened
from agentsd.reconciler.toolsets import toolset_widenings


def other_permissions(before: Revision, catalog: Catalog, changes: list[Change]) -> Iterator[Permission]:
    after = catalog.revision
    new_names = {it.renamed_from: it.name for it in changes if it.kind == "Agent" and it.renamed_from}
    for change in changes:
        if change.action == "delete":
            continue
        name, former = change.name, change.renamed_from or change.name
        if change.kind == "Agent":
            yield from _budget(before.agents.get(former), after.agents[name])
            yield from _workspace(before.agents.get(former), after.agents[name], catalog)
        elif change.kind == "Trigger":
            yield from _webhook(before, after, former, name)
            yield from _redirection(before.triggers.get(former), after.triggers[name], new_names)
            yield from _listening(before.triggers.get(former), after.triggers[name])
        elif change.kind == "Toolset":
            yield from toolset_widenings(before, after, name)
    yield from ModelsDiff(before, after).entries(changes)


def _budget(old: Agent | None, new: Agent) -> Iterator[Permission]:
    for name, default in DEFAULT_BUDGETS.items():
        before, after = getattr(old, name) if old else Budget.model_validate(default), getattr(new, name)
        shown_before, shown_after = before.model_dump(), after.model_dump()
        for field, amount in after:
            subject, was = f"{name}.{field}", getattr(before, field)
            if was is not None and (amount is None or amount > was):
                yield widened(new.name, subject, "raised", shown_before[field], shown_after[field])
            elif old and amount != was:
                lowered = widened(new.name, subject, "lowered", shown_before[field], shown_after[field])
                yield replace(lowered, change="narrowed")


def _workspace(old: Agent | None, new: Agent, catalog: Catalog) -> Iterator[Permission]:
    former = old.workspace if old else None
    moved, shared = new.workspace not in (None, former), old and old.workspace_per_run and not new.workspace_per_run
    if not (moved or shared) or not any(_uses_files(catalog[tool]) for tool in catalog.granted(new.name)):
        return
    if moved:
        yield widened(new.name, "workspace", "its file tools reach another folder", former, new.workspace)
    if shared:
        yield widened(new.name, "workspace_per_run", "its file tools reach the whole workspace", True, False)


def _uses_files(spec: ToolSpec) -> bool:
    return spec.name.startswith(("fs.", "shell.", "code.")) or bool(Shape(spec).paths)


def _webhook(before: Revision, after: Revision, former: str, name: str) -> Iterator[Permission]:
    trigger, old = after.triggers[name], before.triggers.get(former)
    hook, old_hook = trigger.webhook, old.webhook if old else None
    subject, old_check = f"POST /hooks/{name}", old_hook.model_dump(exclude_defaults=True) if old_hook else None
    if hook and hook.verify == "none":
        check = f"no check (trigger {digest(after.triggers.resources[name])[:32]})"
        yield widened(trigger.agent, subject, "anyone may start these runs", old_check, check)
    elif hook and old_hook and hook != old_hook and hook.model_copy(update={"wait": old_hook.wait}) == old_hook:
        if not old_hook.wait:
            yield widened(trigger.agent, subject, "its senders are given the runs' output", None, None)
    elif hook and old_hook and hook != old_hook:
        changed = widened(
            trigger.agent, subject, "senders are checked differently", old_check, hook.model_dump(exclude_defaults=True)
        )
        yield replace(changed, change="narrowed") if old_hook.verify == "none" else changed


def _listening(old: Trigger | None, new: Trigger) -> Iterator[Permission]:
    """No grant governs what the platform tells a trigger, or for whom a trigger acts on an event."""
    if new.event is None:
        return
    old = old if old and old.event == new.event else None
    if new.event.startswith(ABOUT_RUNS) and (old is None or old.when not in (True, new.when)):
        was, now = (it and ("every run" if it.when is True else it.when) for it in (old, new))
        reason = "it is told of other agents' and users' runs, with their output and errors"
        yield widened(new.agent, new.source, reason, was, now)
    if new.user is not None and new.user != (old and old.user):
        reason = "one user's event may start a run for another"
        yield widened(new.agent, f"the user of {new.name}", reason, old and old.user, new.user)


def _redirection(old: Trigger | None, new: Trigger, new_names: dict[str, str]) -> Iterator[Permission]:
    """A message can lead to any of the agent's skills, so one skill in its place is no more."""
    if not (old and ((old.webhook and new.webhook) or (old.event and old.event == new.event))):
        return
    if new_names.get(old.agent, old.agent) != new.agent or old.skill not in (None, new.skill):
        was, now = (f"{it.agent}, {f'the skill {it.skill}' if it.skill else 'a message'}" for it in (old, new))
        yield widened(new.agent, new.source, "its senders start other work", was, now)
