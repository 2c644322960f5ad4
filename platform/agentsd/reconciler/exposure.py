"""The widenings that are not about a rule: budgets, workspaces, webhook checks, code, and where secrets are sent."""

from collections.abc import Iterator

from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.project import DEFAULT_BUDGETS
from agentsd.compiler.revision import Revision
from agentsd.contracts.values import as_text, digest
from agentsd.manifests.agent import Agent, Budget
from agentsd.manifests.model import Model
from agentsd.reconciler.changes import Change
from agentsd.reconciler.claims import code_digest
from agentsd.reconciler.permissions import Permission


def other_permissions(before: Revision, catalog: Catalog, changes: list[Change]) -> Iterator[Permission]:
    after = catalog.revision
    for change in changes:
        if change.action == "delete":
            continue
        name, former = change.name, change.renamed_from or change.name
        if change.kind == "Agent":
            yield from _budget(before.agents.get(former), after.agents[name])
            yield from _workspace(before.agents.get(former), after.agents[name], catalog)
        elif change.kind == "Trigger":
            yield from _webhook(before, after, former, name)
        elif change.kind == "Toolset":
            yield from _toolset(before, after, name)
        elif change.kind == "Model":
            yield from _model(before, after.models[name])


def _widened(agent: str | None, subject: str, reason: str, before: object, after: object) -> Permission:
    old, new = ([] if value is None else [as_text(value)] for value in (before, after))
    return Permission(agent=agent, tool=None, change="widened", subject=subject, reason=reason, before=old, after=new)


def _budget(old: Agent | None, new: Agent) -> Iterator[Permission]:
    for name, default in DEFAULT_BUDGETS.items():
        before, after = getattr(old, name) if old else Budget.model_validate(default), getattr(new, name)
        shown_before, shown_after = before.model_dump(), after.model_dump()
        for field, amount in after:
            subject, was = f"{name}.{field}", getattr(before, field)
            if was is not None and (amount is None or amount > was):
                yield _widened(new.name, subject, "raised", shown_before[field], shown_after[field])
            elif old and amount != was:
                lowered = _widened(new.name, subject, "lowered", shown_before[field], shown_after[field])
                yield replace(lowered, change="narrowed")


def _workspace(old: Agent | None, new: Agent, catalog: Catalog) -> Iterator[Permission]:
    former = old.workspace if old else None
    if new.workspace not in (None, former) and any(tool.startswith("fs.") for tool in catalog.granted(new.name)):
        yield _widened(new.name, "workspace", "its file tools reach another folder", former, new.workspace)


def _webhook(before: Revision, after: Revision, former: str, name: str) -> Iterator[Permission]:
    trigger, old = after.triggers[name], before.triggers.get(former)
    hook, old_hook = trigger.webhook, old.webhook if old else None
    subject, old_check = f"POST /hooks/{name}", old_hook.model_dump(exclude_defaults=True) if old_hook else None
    if hook and hook.verify == "none":
        check = f"no check (trigger {digest(after.triggers.resources[name])[:32]})"
        yield _widened(trigger.agent, subject, "anyone may start these runs", old_check, check)
    elif hook and old_hook and hook != old_hook:
        changed = _widened(
            trigger.agent, subject, "senders are checked differently", old_check, hook.model_dump(exclude_defaults=True)
        )
        yield replace(changed, change="narrowed") if old_hook.verify == "none" else changed


def _toolset(before: Revision, after: Revision, name: str) -> Iterator[Permission]:
    old, new = before.toolsets.resources.get(name), after.toolsets.resources[name]
    subject = f"Toolset {name}"
    old_code, new_code = (it and f"code {code_digest(it)[:32]}" for it in (old, new))
    if old_code != new_code:
        yield _widened(None, subject, "changed code" if old else "new code", old_code, new_code)
    elif old and digest(old.tools) != digest(new.tools):
        was, now = (f"schemas {digest(it.tools)[:32]}" for it in (old, new))
        yield _widened(None, subject, "the lock describes its tools differently", was, now)
    old_secrets = old.spec.get("secrets", []) if old else []
    if gained := sorted(set(new.spec.get("secrets", ())) - set(old_secrets)):
        yield _widened(None, subject, f"its code may read {', '.join(gained)}", None, None)


def _address(model: Model) -> str:
    """A bare id stands for itself, since only litellm knows its provider."""
    return model.base_url or model.model.partition("/")[0]


def _model(before: Revision, model: Model) -> Iterator[Permission]:
    old, subject, known = before.models.get(model.name), f"Model {model.name}", before.models.values()
    former = _address(old) if old else None
    if model.secret and not any((it.secret, _address(it)) == (model.secret, _address(model)) for it in known):
        yield _widened(None, subject, f"{model.secret} is sent to a new address", former, _address(model))
    elif model.base_url and before.agents and not any(it.base_url == model.base_url for it in known):
        yield _widened(None, subject, "prompts are sent to a new address", former, model.base_url)
