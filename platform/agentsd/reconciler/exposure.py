"""The widenings that are not about a rule: budgets, workspaces, documents, triggers, code, models and settings."""

from collections.abc import Iterator
from posixpath import normpath
from urllib.parse import urlsplit

from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.project import DEFAULT_BUDGETS
from agentsd.compiler.revision import Revision
from agentsd.contracts.durations import format_duration
from agentsd.contracts.values import JsonObject
from agentsd.manifests.agent import Agent, Budget
from agentsd.manifests.settings import DEFAULT_RETENTION
from agentsd.policy.arguments import Shape
from agentsd.policy.globs import covers
from agentsd.reconciler.changes import Change
from agentsd.reconciler.destinations import ModelsDiff
from agentsd.reconciler.permissions import Permission, widened
from agentsd.reconciler.senders import trigger_widenings
from agentsd.reconciler.toolsets import toolset_widenings

_SEARCH = "knowledge.search"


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
            yield from trigger_widenings(before, after, former, name, new_names)
        elif change.kind == "Knowledge":
            yield from _knowledge(before, catalog, name)
        elif change.kind == "Toolset":
            yield from toolset_widenings(before, after, name)
    yield from ModelsDiff(before, after).entries(changes)
    yield from _alerts(before, after)
    was, now = (it.retention or DEFAULT_RETENTION for it in (before, after))
    if now < was:
        kept = f"{now / 86400:g} days" if now >= 2 * 86400 else f"{now / 3600:g} h"
        reason = f"runs that ended more than {kept} ago are deleted for good"
        yield widened(None, "a shorter retention", reason, format_duration(was), format_duration(now))


def _alerts(before: Revision, after: Revision) -> Iterator[Permission]:
    """An alert holds a run's error, which may quote a value. The subject goes to the log, so it names no URL."""
    for alert in after.alerts:
        if not any(_hears_all(old, alert) for old in before.alerts):
            where = f"the URL in {alert['secret']}" if "secret" in alert else urlsplit(alert["url"]).hostname
            yield widened(None, f"alerts to {where}", "it is newly told of runs and their errors", None, alert)


def _hears_all(old: JsonObject, new: JsonObject) -> bool:
    """A filter that is left out lets everything through."""
    same_place = all(old.get(key) == new.get(key) for key in ("url", "secret"))
    return same_place and all(
        not old.get(key) or (new.get(key) and set(new[key]) <= set(old[key])) for key in ("on", "agents")
    )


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
    if not (moved or shared) or not any(_uses_files(catalog, tool) for tool in catalog.granted(new.name)):
        return
    if moved:
        yield widened(new.name, "workspace", "its file tools reach another folder", former, new.workspace)
    if shared:
        yield widened(new.name, "workspace_per_run", "its file tools reach the whole workspace", True, False)


def _uses_files(catalog: Catalog, tool: str) -> bool:
    """Any Python tool may, since its context names the workspace."""
    family, toolsets = tool.partition(".")[0], catalog.revision.toolsets.resources
    is_python = family in toolsets and "python" in toolsets[family].spec
    return is_python or family in ("fs", "shell", "code") or bool(Shape(catalog[tool]).paths)


def _knowledge(before: Revision, catalog: Catalog, name: str) -> Iterator[Permission]:
    """A document that comes under the same patterns is data, as a file in a workspace is."""
    after = catalog.revision
    old, new = before.knowledge.get(name), after.knowledge[name]
    was = old.daily_budget if old else type(new.daily_budget)()
    for field, amount in new.daily_budget:
        if amount > getattr(was, field):
            yield widened(None, f"Knowledge {name}", f"its daily_budget.{field} is raised", getattr(was, field), amount)
    if old and not _takes_more(before, after, name):
        return
    was_shown, now_shown = (
        it and it.model_dump(include={"files", "exclude"}, exclude_defaults=True) for it in (old, new)
    )
    entry = widened(None, f"Knowledge {name}", "its searches reach other documents", was_shown, now_shown)
    for agent in after.agents if before.agents else ():
        if catalog.rules(agent, _SEARCH).possible_with("knowledge", name):
            yield replace(entry, agent=agent)


def _takes_more(before: Revision, after: Revision, name: str) -> bool:
    old, new = before.knowledge[name], after.knowledge[name]
    added = set(new.files) - set(old.files)
    gains = after.knowledge.resources[name].sources.keys() - before.knowledge.resources[name].sources.keys()
    known = [normpath(glob) for it in old.files for glob in (it, f"{it}/**")]
    beyond = any(not any(covers(glob, normpath(it), path=True) for glob in known) for it in added)
    return beyond or bool(added and gains) or not set(old.exclude) <= set(new.exclude)
