"""Checks a template's syntax, and that each name it reads will be there."""

from collections.abc import Iterator, Mapping

from agentsd.compiler.checks.shapes import closed, fields_of, of_value, part, types_of
from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import JsonObject
from agentsd.manifests.places import Place, Problem, format_place
from agentsd.templates import Analysis, Reference

_TEXT = {"type": "string"}
_OPTIONAL_TEXT = {"type": ["string", "null"]}
RUN = closed(id=_TEXT, started_at=_TEXT, thread=_OPTIONAL_TEXT, user=_OPTIONAL_TEXT)

_NOUNS = {"vars": "var", "inputs": "input", "steps": "step", "errors": "step"}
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

    def __init__(self, variables: JsonObject, names: Mapping[str, JsonObject]) -> None:
        self._variables = variables
        self._names = names

    @classmethod
    def of_vars(cls, variables: JsonObject) -> "Scope":
        return cls(variables, {})

    def adding(self, **names: JsonObject) -> "Scope":
        return Scope(self._variables, {**self._names, **names})

    def resolve(self, place: Place, reference: Reference) -> JsonObject | Problem:
        """The schema of what a reference reads, or why there is no such thing."""
        root, *keys = reference.path
        if root == "vars":
            wanted = keys[0] if keys else None
            schema = of_value({wanted: self._variables[wanted]} if wanted in self._variables else self._variables)
        elif root in self._names:
            schema = self._names[str(root)]
        else:
            return Problem(place, f"unknown name '{root}'", self._hint(str(root)), offset=reference.offset)
        for depth, key in enumerate(keys, start=1):
            inner = part(schema, key)
            if inner is None:
                # A var may be set in another environment only; steps and inputs are the same everywhere.
                excused = reference.guarded and (depth > 1 or root == "vars")
                return {} if excused else _no_such_part(place, reference, depth, schema)
            schema = inner
        return {} if reference.guarded else schema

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
        found = self.resolve((), analysis.references[0]) if analysis.path_only else {}
        return {} if isinstance(found, Problem) else found


def _no_such_part(place: Place, reference: Reference, depth: int, schema: JsonObject) -> Problem:
    key = str(reference.path[depth])
    owner = format_place(tuple("…" if step is None else step for step in reference.path[:depth]))
    fields = fields_of(schema)
    if owner in _NOUNS:
        message = f"unknown {_NOUNS[owner]} '{key}'"
        hint = suggestion(key, fields or ()) or ("declare it in platform.yaml" if owner == "vars" else None)
    elif fields is not None:
        message, hint = f"'{owner}' has no field '{key}'", suggestion(key, set(fields))
    else:
        message = f"'{owner}' is of type {' or '.join(sorted(types_of(schema) or ()))}, so it has no field '{key}'"
        hint = (
            "a step that calls a model gives text unless it has a `schema`" if types_of(schema) == {"string"} else None
        )
    return Problem(place, message, hint, offset=reference.offset)


def check_template(place: Place, analysis: Analysis, scope: Scope) -> Iterator[Problem]:
    for flaw in analysis.flaws:
        yield Problem(place, flaw.message, flaw.hint, offset=flaw.offset)
    for reference in analysis.references:
        if isinstance(found := scope.resolve(place, reference), Problem):
            yield found


def check_expression(place: Place, analysis: Analysis) -> Iterator[Problem]:
    if not analysis.expression and not analysis.flaws:
        yield Problem(place, f"`{place[-1]}` must be one expression", 'write it as "{{ … }}", with nothing around it')
