"""Checks a skill: its schemas, its graph, its templates and its calls."""

from collections.abc import Iterator

from agentsd.compiler.checks.arguments import check_arguments
from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.checks.schemas import check_schema, idle_keywords
from agentsd.compiler.checks.shapes import closed, types_of
from agentsd.compiler.checks.slips import slips
from agentsd.compiler.checks.templates import RUN, Scope, check_expression, check_template
from agentsd.compiler.graph import cycles, step_templates
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.places import Place, Problem, texts
from agentsd.manifests.skill import LoopStep, ModelOptions, Skill, Step, ToolStep, run_time_values
from agentsd.templates import Analysis, is_template

_ERRORS = {"type": "array", "items": closed(index={}, item={}, message={"type": "string"})}


def check_skill(skill: Skill, context: CheckContext) -> Iterator[Problem]:
    schemas: dict[Place, JsonObject] = {("inputs", name): schema for name, schema in skill.inputs.items()}
    for name, step in skill.steps.items():
        if isinstance(step, ModelOptions) and step.result_schema is not None:
            schemas["steps", name, "schema"] = step.result_schema
    for place, schema in schemas.items():
        problems = list(check_schema(place, schema))
        yield from problems or idle_keywords(place, schema)
        if problems:
            schemas[place] = {}

    steps = closed(**{name: {} for name in skill.steps})
    scope = context.scope(
        inputs=closed(**{name: schemas["inputs", name] for name in skill.inputs}),
        steps=steps,
        errors=closed(**dict.fromkeys(skill.steps, _ERRORS)),
        run=RUN,
    )
    results = {}
    for name, step in skill.steps.items():  # a value that reads a step further down learns nothing of it
        result = results[name] = _result(step, schemas.get(("steps", name, "schema")), scope, context)
        steps["properties"][name] = _or_null(step, result if step.each is None else {"type": "array", "items": result})
    for name, step in skill.steps.items():
        yield from _check_step(("steps", name), step, skill, scope, results[name], context)
    for place, text in texts(skill.output, ("output",)):
        if is_template(text):
            yield from check_template(place, context.analyze(text), scope)
    yield from slips((), {"output": skill.output}, scope)
    for cycle in cycles({name: needs.all for name, needs in context.graph(skill).items()}):
        yield Problem(("steps", cycle[0]), f"these steps wait for each other: {' → '.join(cycle)}", at_key=True)


def _result(step: Step, declared: JsonObject | None, scope: Scope, context: CheckContext) -> JsonObject:
    """The schema of what one item or round of a step gives."""
    if isinstance(step, ModelOptions):
        return {"type": "string"} if declared is None else declared
    if not isinstance(step, ToolStep):
        return _shape_of(step.value, scope, context)
    family, _, name = step.tool.partition(".")
    if family == "skill" and name in context.revision.skills:
        output = context.revision.skills[name].output
        return closed(**{key: {} for key in output}) if isinstance(output, dict) else {}
    return spec.output or {} if (spec := context.spec(step.tool)) else {}


def _shape_of(value: Json, scope: Scope, context: CheckContext) -> JsonObject:
    """Vars tell nothing, since another environment has other values."""
    if isinstance(value, dict):
        return closed(**{key: _shape_of(part, scope, context) for key, part in value.items()})
    analysis = context.analyze(value) if isinstance(value, str) and is_template(value) else None
    passes_on = analysis and analysis.path_only and analysis.references[0].path[0] != "vars"
    return scope.type_of(analysis) if analysis and passes_on else {}


def _or_null(step: Step, schema: JsonObject) -> JsonObject:
    types = types_of(schema)
    return schema | {"type": sorted({*types, "null"})} if types and step.on_error == "continue" else schema


def _check_step(
    place: Place, step: Step, skill: Skill, outer: Scope, result: JsonObject, context: CheckContext
) -> Iterator[Problem]:
    scope = outer
    if step.each is not None:
        item = None
        if isinstance(step.each, str):
            each = context.analyze(step.each)
            yield from check_expression((*place, "each"), each)
            if each.expression and "array" not in (types_of(outer.type_of(each)) or {"array"}):
                yield Problem((*place, "each"), "`each` must give a list")
            item = outer.schema_at(each.items) if each.items else None
        scope = scope.adding(item=item or {})
    body = scope.adding(previous={}) if step.repeat else scope
    scopes = {"each": outer, "when": scope, "repeat": scope}
    for inner, text in step_templates(step):
        analysis = context.analyze(text)
        seen = body.adding(result=result) if inner == ("repeat", "until") else scopes.get(str(inner[0]), body)
        yield from check_template((*place, *inner), analysis, seen)
        for reference in analysis.references:
            if reference.path[0] in ("steps", "errors") and (*reference.path, None)[1] is None:
                message = f"name the step, as in `{reference.path[0]}.NAME`: the order of steps comes from such names"
                yield Problem((*place, *inner), message, offset=reference.offset)
    yield from slips(place, {key: it for key, it in run_time_values(step).items() if key not in scopes}, body)
    if isinstance(step.when, str):
        yield from check_expression((*place, "when"), context.analyze(step.when))
    if step.repeat:
        yield from check_expression((*place, "repeat", "until"), context.analyze(step.repeat.until))
        if isinstance(step.repeat.max, str):
            yield from _check_max((*place, "repeat", "max"), context.analyze(step.repeat.max), scope)
    for index, other in enumerate(step.after):
        if other not in skill.steps:
            yield Problem((*place, "after", index), f"unknown step '{other}'", context.suggest(other, skill.steps))

    if isinstance(step, ModelOptions):
        yield from context.check_model((*place, "model"), step.model)
    if isinstance(step, LoopStep):
        for index, pattern in enumerate(step.tools or ()):
            yield from context.check_tool((*place, "tools", index), pattern)
    if isinstance(step, ToolStep):
        yield from context.check_tool((*place, "tool"), step.tool, globs=False)
        if context.spec(step.tool):
            yield from check_arguments(place, step.tool, step.arguments, body, context)


def _check_max(place: Place, analysis: Analysis, scope: Scope) -> Iterator[Problem]:
    yield from check_expression(place, analysis)
    if analysis.expression and not {"integer", "number"} & (types_of(scope.type_of(analysis)) or {"integer"}):
        yield Problem(place, "`max` must give a whole number")


def endless_recursion(context: CheckContext) -> Iterator[tuple[str, Problem]]:
    """Skills that always call each other. Recursion that a `when` or an `each` can end is left alone."""
    calls: dict[str, dict[str, str]] = {}
    for name, resource in context.revision.skills.resources.items():
        if not any(step.get("tool", "").startswith("skill.") for step in resource.spec.get("steps", {}).values()):
            calls[name] = {}
            continue
        skill = context.revision.skills[name]
        may_skip = any(step.when is not True for step in skill.steps.values())
        calls[name] = {
            step.tool.removeprefix("skill."): step_name
            for step_name, step in skill.steps.items()
            if isinstance(step, ToolStep)
            and step.tool.startswith("skill.")
            and step.when is True
            and step.each is None
            and not (may_skip and context.graph(skill)[step_name].results)
        }
    for cycle in cycles(calls):
        place = ("steps", calls[cycle[0]][cycle[1]], "tool")
        yield cycle[0], Problem(place, f"these skills call each other without end: {' → '.join(cycle)}")
