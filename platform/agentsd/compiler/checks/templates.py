"""Checks a template's syntax, and that each name it reads will be there."""

from collections.abc import Iterator, Mapping

from agentsd.compiler.checks.shapes import closed, fields_of, part, types_of
from agentsd.compiler.checks.suggestions import Suggester
from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import JsonObject, as_text, encode, type_name
from agentsd.manifests.places import Place, Problem, format_place
from agentsd.templates import Analysis, Reference
from agentsd.templates.findings import Path

_TEXT = {"type": "string"}
_OPTIONAL_TEXT = {"type": ["string", "null"]}
RUN = closed(id=_TEXT, started_at=_TEXT, thread=_OPTIONAL_TEXT, user=_OPTIONAL_TEXT)

_NOUNS = {"vars": "var", "inputs": "input", "steps": "step", "errors": "step"}
_FROM_STEP = {
    "string": "a step that calls a model gives text unless it has a `schema`",
    "array": "read one item, as in `[0].NAME`, or all, as in `| map(attribute='NAME')`",
}
_ABSENT = {
    "item": "`item` exists only in a step with `each`",
    "result": "`result` exists only in `repeat.until`",
    "previous": "`previous` exists only in a step with `repeat`",
    "event": "`event` exists only in a Trigger; pass what is needed under `with`",
    "env": "templates cannot read the environment; use `vars` in platform.yaml",
    "secrets": "templates cannot read secrets; only Models, Toolsets and Triggers take them",
}


class Scope:
    """The names that a template may read, each with the schema of its value."""

    def __init__(self, variables: JsonObject, names: Mapping[str, JsonObject], suggest: Suggester) -> None:
        self._variables = variables
        self._names = names
        self._suggest = suggest

    def adding(self, **names: JsonObject) -> "Scope":
        return Scope(self._variables, {**self._names, **names}, self._suggest)

    def resolve(self, place: Place, reference: Reference) -> JsonObject | Problem:
        """The schema of what a reference reads, or why there is no such thing."""
        root, *keys = reference.path
        if root == "vars":
            schema = self._vars_along(keys)
        elif root in self._names:
            schema = self._names[str(root)]
        else:
            return Problem(place, f"unknown name '{root}'", self._hint(str(root)), offset=reference.offset)
        if root == "event" and keys[:1] == ["headers"] and part(schema, "headers"):
            name = (*keys, None)[1]
            if isinstance(name, str) and name != name.lower():
                message = f"the names of headers are lowercase, so '{name}' is never there"
                return Problem(place, message, f"write '{name.lower()}'", offset=reference.offset)
        for depth, key in enumerate(keys, start=1):
            inner = part(schema, key)
            if inner is None:
                # A var may be set in another environment only; steps and inputs are the same everywhere.
                excused = reference.guarded and (depth > 1 or root == "vars")
                return {} if excused else _no_such_part(place, reference, depth, schema, self._suggest)
            schema = inner
        return {} if reference.guarded else schema

    def _vars_along(self, keys: list[str | int | None]) -> JsonObject:
        """As much of the schema of `vars` as this path touches."""
        value, followed = self._variables, []
        for key in keys:
            if not isinstance(value, dict) or not isinstance(key, str) or key not in value:
                break
            value = value[key]
            followed.append(key)
        # The key that comes next, if any, is not among these: only their names matter.
        schema = closed() | {"properties": value} if isinstance(value, dict) else {"type": type_name(value)}
        if value is None:
            schema = {}  # a setting that is off here, and that another environment fills in
        for key in reversed(followed):
            schema = closed(**{key: schema})
        return schema

    def _hint(self, name: str) -> str | None:
        for root in ("inputs", "steps"):
            if name in self._names.get(root, {}).get("properties", ()):
                return f"did you mean '{root}.{name}'?"
        if name in self._variables:
            return f"did you mean 'vars.{name}'?"
        if not self._names:
            return "this field is filled in at plan time, so it reads only `vars`"
        return _ABSENT.get(name) or suggestion(name, ["vars", *self._names])

    def type_of(self, analysis: Analysis) -> JsonObject:
        """The schema of what a template gives."""
        if not analysis.expression:
            return {} if analysis.flaws else _TEXT
        return (self.schema_at(analysis.references[0].path) if analysis.path_only else None) or {}

    def schema_at(self, path: Path) -> JsonObject | None:
        found = self.resolve((), Reference(path, 0, guarded=False))
        return None if isinstance(found, Problem) else found


def _spelled(path: Path) -> str:
    return format_place(tuple("…" if key is None else key for key in path)).replace(".…", "[…]")


def _no_such_part(place: Place, reference: Reference, depth: int, schema: JsonObject, suggest: Suggester) -> Problem:
    key = str(reference.path[depth])
    owner = _spelled(reference.path[:depth])
    fields = fields_of(schema)
    if owner in _NOUNS:
        message = f"unknown {_NOUNS[owner]} '{key}'"
        hint = suggest(key, fields or ()) or ("declare it in platform.yaml" if owner == "vars" else None)
    elif fields is not None:
        message, hint = f"'{owner}' has no field '{key}'", suggest(key, fields)
    else:
        message = f"'{owner}' is of type {' or '.join(sorted(types_of(schema) or ()))}, so it has no field '{key}'"
        from_step = reference.path[0] == "steps" and depth == 2
        hint = _FROM_STEP.get(" ".join(types_of(schema) or ())) if from_step else None
    return Problem(place, message, hint, offset=reference.offset)


def check_template(place: Place, analysis: Analysis, scope: Scope) -> Iterator[Problem]:
    for flaw in analysis.flaws:
        yield Problem(place, flaw.message, flaw.hint, offset=flaw.offset)
    problems = [it for use in analysis.references if isinstance(it := scope.resolve(place, use), Problem)]
    yield from problems
    for reference in () if problems else analysis.derived:  # else they would repeat those
        if isinstance(found := scope.resolve(place, reference), Problem):
            yield found
        elif reference.equals is not None and reference.path[0] != "vars":  # another environment has other values
            yield from _check_comparison(place, reference, found)


def _check_comparison(place: Place, reference: Reference, schema: JsonObject) -> Iterator[Problem]:
    value, types = reference.equals, types_of(schema)
    comparable = {"string"} if isinstance(value, str) else {"integer", "number", "boolean"}
    if types and not types & comparable:
        hint: str | None = f"it is of type {' or '.join(sorted(types))}"
    elif value not in schema.get("enum", [value]):
        hint = suggestion(str(value), map(as_text, schema["enum"]))
    else:
        return
    yield Problem(
        place, f"'{_spelled(reference.path)}' is never {encode(value)}", hint, "warning", offset=reference.offset
    )


def check_expression(place: Place, analysis: Analysis) -> Iterator[Problem]:
    if not analysis.expression and not analysis.flaws:
        yield Problem(place, f"`{place[-1]}` must be one expression", 'write it as "{{ … }}", with nothing around it')
