"""A plan, for a terminal or for a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias
from zoneinfo import ZoneInfo

from agentsd.contracts.money import dollars
from agentsd.contracts.taming import tame
from agentsd.contracts.values import Json, encode
from agentsd.reconciler.changes import Change, FieldChange
from agentsd.reconciler.documents import DocumentChange
from agentsd.reconciler.impact import Impact
from agentsd.reconciler.permissions import Permission
from agentsd.reconciler.plan import Plan
from agentsd.reconciler.resources import ResourceChange
from agentsd_cli.render.diagnostics import fenced
from agentsd_cli.terminal import counted

Line: TypeAlias = tuple[str, str | None]

_MARKS = {
    **dict.fromkeys(("create", "add"), ("+", "green")),
    **dict.fromkeys(("update", "change", "rename"), ("~", "yellow")),
    **dict.fromkeys(("delete", "remove"), ("-", "red")),
}
_LINE_STYLES = {"+": "green", "-": "red"}
_MAX_NAMED_TOOLS = 6
_MAX_NAMED_DOCUMENTS = 100
_MAX_COMMENT = 60_000  # GitHub refuses a comment of more than 65,536 characters


def plan_lines(plan: Plan) -> Iterator[Line]:
    yield from _body(plan)
    yield from _section("Impact", _impact_lines(plan.impact))
    yield f"Plan: {_summary(plan)}." if plan.changes else "No changes.", "bold"
    if plan.widens:
        yield f"It widens permissions. Permission digest: {plan.permissions_digest}", "yellow"


def difference_lines(plan: Plan) -> Iterator[Line]:
    """How one applied revision differs from another."""
    yield from _body(plan)
    done = ", ".join(f"{count:,} {action}d" for action, count in plan.counts.items()) or "no changes"
    yield f"Compared with {f'revision {plan.base}' if plan.base else 'an empty project'}: {done}.", "bold"


def _body(plan: Plan) -> Iterator[Line]:
    yield from _all_change_lines(plan)
    yield from _section("Permissions", _permission_lines(plan))


def _section(title: str, lines: Iterable[Line]) -> Iterator[Line]:
    if indented := [(f"  {text}", style) for text, style in lines]:
        yield from ((title, "bold"), *indented, ("", None))


def plan_markdown(plan: Plan) -> str:
    """All that a manifest's author wrote stands in code blocks, where it can be neither markup nor a mention."""
    parts = [f"### Plan: {_summary(plan)}" if plan.changes else "### No changes"]
    if plan.widens:
        parts.append(
            f"> [!WARNING]\n> This widens permissions. To accept just this diff: `--accept {plan.permissions_digest}`"
        )
    sections = (
        ("Permissions", "diff", map(_as_diff, _permission_lines(plan))),
        ("Impact", "text", (text for text, _ in _impact_lines(plan.impact))),
        ("Warnings", "text", (found.headline for found in plan.warnings)),
        ("Changes", "diff", map(_as_diff, _all_change_lines(plan))),
    )
    for title, language, lines in sections:
        if text := tame("\n".join(lines)).rstrip("\n"):
            parts.append(f"#### {title}\n\n{_fitted(text, language, _MAX_COMMENT - sum(map(len, parts)))}")
    return "\n\n".join(parts)


def _fitted(text: str, language: str, room: int) -> str:
    kept = text
    while kept and len(fenced(kept, language)) > room:
        kept = kept[: min(max(room, 0), len(kept) * 9 // 10)]
    return fenced(kept, language) + "\n\n**This is cut short.** `platform plan` shows it all." * (kept != text)


def _as_diff(line: Line) -> str:
    """GitHub colours a line by its first character, so the mark moves there."""
    text, style = line
    marked = re.match(r"( *)([-+~]) ", text)
    if marked is None or style in (None, "dim"):
        return text
    return f"{marked[2].replace('~', '!')} {marked[1]}{text[marked.end() :]}"


def _summary(plan: Plan) -> str:
    return ", ".join(f"{count:,} to {action}" for action, count in plan.counts.items())


def _all_change_lines(plan: Plan) -> Iterator[Line]:
    for change in plan.changes:
        yield from _change_lines(change, plan.packs.get(f"{change.kind}/{change.name}"))
        if change.kind == "Knowledge":
            yield from _file_lines([it for it in plan.documents if it.knowledge == change.name], "document")
        elif change.kind == "Skill" and change.action != "delete":
            yield from _file_lines([it for it in plan.resources if it.skill == change.name], "resource")
        yield "", None


def _change_lines(change: Change, pack: str | None) -> Iterator[Line]:
    mark, style = _MARKS[change.action]
    name = f"{change.renamed_from} → {change.name}" if change.renamed_from else change.name
    yield f"{mark} {change.kind} {name}" + (f" (from the pack {pack})" if pack else ""), style
    for field in change.fields if change.action != "delete" else ():
        yield from _field_lines(field)


def _file_lines(files: Sequence[DocumentChange | ResourceChange], noun: str) -> Iterator[Line]:
    for action, done in (("add", "added"), ("change", "changed"), ("remove", "removed")):
        if paths := [it.path for it in files if it.action == action]:
            mark, style = _MARKS[action]
            yield f"    {mark} {counted(len(paths), noun)} {done}:", style
            yield from ((f"        {mark} {_one_line(path)}", style) for path in paths[:_MAX_NAMED_DOCUMENTS])
            if len(paths) > _MAX_NAMED_DOCUMENTS:
                yield f"        and {len(paths) - _MAX_NAMED_DOCUMENTS:,} more, which --json lists", "dim"


def _field_lines(field: FieldChange) -> Iterator[Line]:
    mark, style = _MARKS[field.action]
    label = f"    {mark} {_one_line(field.path)}:"
    if field.lines is not None:
        yield label, style
        yield from ((f"        {line[:1]} {line[1:]}", _LINE_STYLES.get(line[:1])) for line in field.lines)
    elif field.action == "change":
        yield f"{label} {_value(field.before)} → {_value(field.after)}", style
    else:
        yield f"{label} {_value(field.after if field.action == 'add' else field.before)}", style


def _value(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_one_line(key)}: {_value(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(_value, value)) + "]" if isinstance(value, list) else encode(value)


def _one_line(text: str) -> str:
    """A line break in a key or a glob must not be able to forge a line of the plan."""
    return text.replace("\n", "\\n")


def _permission_lines(plan: Plan) -> Iterator[Line]:
    for (change, agent), entries in groupby(plan.permissions, lambda entry: (entry.change, entry.agent)):
        yield f"{agent or 'The project'} {'gains' if change == 'widened' else 'loses'}:", None
        alike: dict[tuple[str, ...], list[Permission]] = {}
        for entry in entries:
            alike.setdefault((entry.reason, *_through(entry), *_terms(entry)), []).append(entry)
        for group in alike.values():
            yield from ((_one_line(text), style) for text, style in _alike_lines(group))


def _alike_lines(group: list[Permission]) -> Iterator[Line]:
    """The tools that change in the same way share a line. They are left unnamed only where a rule names them."""
    first, terms = group[0], _terms(group[0])
    mark, style = ("+", "yellow") if first.change == "widened" else ("-", "green")
    names = [entry.subject for entry in group]
    subjects = ", ".join(names)
    if len(names) > _MAX_NAMED_TOOLS and (terms or first.change == "narrowed"):
        subjects = f"{', '.join(names[: _MAX_NAMED_TOOLS - 2])} and {len(names) - _MAX_NAMED_TOOLS + 2:,} more"
    notes = [f"through {' → '.join(through)}"] if (through := _through(first)) else []
    if skills := sorted({skill for entry in group for skill in entry.skills}):
        notes.append(f"used by the {'skills' if skills[1:] else 'skill'} {', '.join(skills)}")
    yield f"  {mark} {subjects}: {first.reason}" + (f" ({'; '.join(notes)})" if notes else ""), style
    yield from ((f"      {term}", "dim") for term in terms)


def _through(entry: Permission) -> list[str]:
    return [step for step in entry.path[1:] if step not in ("grants", "skills")]


def _terms(entry: Permission) -> list[str]:
    if entry.tool is None and entry.subject.startswith("Toolset "):
        return []  # they are hashes, which only tie the permission digest to this definition
    was, now = "; ".join(entry.before), "; ".join(entry.after)
    if {was, now} <= {"", f"allow {entry.tool}"}:
        return []
    if was in ("", now):
        return [now]
    return [f"was: {was}", f"now: {now or 'none'}"]


def _impact_lines(impact: Impact) -> Iterator[Line]:
    yield from ((f"Adds the route {route}", None) for route in impact.routes_added)
    yield from ((f"Removes the route {route}", "yellow") for route in impact.routes_removed)
    for schedule in impact.schedules:
        times = ", ".join(f"{time.astimezone(ZoneInfo(schedule.timezone)):%a %Y-%m-%d %H:%M}" for time in schedule.next)
        note = f"; {schedule.note}" if schedule.note else ""
        yield f"{schedule.trigger} fires next at {times} ({schedule.timezone}){note}", None
    for cost in impact.daily_cost:
        yield f"What {cost.agent} spends on models is at most {dollars(cost.usd)} a day: {cost.basis}", None
    for name, users in impact.missing_secrets.items():
        yield f"The secret {name} is not set here. It is needed by {', '.join(users).replace('/', ' ')}", "yellow"
    if impact.runs_on_old_revisions:
        yield f"{counted(impact.runs_on_old_revisions, 'unfinished run')} will stay on the old revision", None
    for call in impact.waiting_approvals:
        denied = ", which the new grants deny" if call.denied else ""
        yield (
            f"The run {call.run} of {call.agent} awaits approval for {call.tool}{denied}",
            "yellow" if denied else None,
        )
    for held in impact.orphaned_memory:
        kept = f"{counted(held.keys, 'key')} and {counted(held.threads, 'thread')}"
        yield (
            f"The memory of {held.agent} ({kept}) is left without an owner. It is kept until `platform prune`",
            "yellow",
        )
    if replay := impact.replay:
        which = "; ".join(f"{call} ×{count}" for call, count in replay.denied_by_tool.items())
        text = f"The new grants would have denied {replay.denied} of the last {counted(replay.calls, 'call')}"
        yield text + (f" ({which})" if which else ""), "yellow" if replay.denied else None
