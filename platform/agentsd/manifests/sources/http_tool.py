"""One tool of an `http` Toolset: its request, its pages, its result, and the spec that follows from them."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import Effect, OnUnknown, ToolSpec
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.fields import Duration, Section
from agentsd.manifests.places import texts
from agentsd.manifests.skill import ValueSchema
from agentsd.manifests.sources.source import REQUEST_FIELDS

MAX_ITEMS = 1000

_SLOT = re.compile(r"\{\{.*?\}\}", re.DOTALL)


class Slot(NamedTuple):
    """A `{{ … }}` in a path."""

    text: str
    offset: int

    @property
    def splits(self) -> bool:
        """Only the author's own `split` makes several segments of a value. A list that a caller sends does not."""
        return "split(" in self.text


def path_parts(path: str) -> tuple[list[str], list[Slot]]:
    """A path's literal texts, and the slots between them."""
    return _SLOT.split(path), [Slot(found[0], found.start()) for found in _SLOT.finditer(path)]


def is_each(shape: Json) -> bool:
    """Whether this part of a body or a result stands for its `value`, once for each `item` of its `each`."""
    return isinstance(shape, dict) and shape.keys() == {"each", "value"}


def _path(path: str) -> str:
    literal = "x".join(path_parts(path)[0])
    if path and not path.startswith("/"):
        raise ValueError("a path starts with '/', and follows `base_url`")
    if "?" in literal or "#" in literal:
        raise ValueError("a path holds no '?' or '#'; parameters go under `query`")
    if "{" in literal or "}" in literal:
        raise ValueError("a path is text with `{{ … }}` in it, as in /users/{{ inputs.id }}")
    return path


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("this is not the name of a header")
    if name.lower() in ("host", "content-length", "transfer-encoding", "connection", "upgrade"):
        raise ValueError(f"the header '{name}' cannot be set")
    return name


HeaderName: TypeAlias = Annotated[str, AfterValidator(_header_name)]
_Verb: TypeAlias = Literal["GET", "HEAD", "QUERY", "POST", "PUT", "PATCH", "DELETE"]
METHODS = get_args(_Verb)
_SAFE = ("GET", "HEAD", "QUERY")
Method: TypeAlias = Annotated[_Verb, BeforeValidator(lambda it: it.upper() if isinstance(it, str) else it)]


class Pages(Section):
    """Makes the tool a list. It takes `limit`, follows pages up to that, and gives `{items, truncated}`."""

    by: Literal["link", "cursor", "graphql", "number", "none"] = Field(
        "link",
        description="How the next page is found: by the `Link` header, a cursor in the body, GraphQL's `pageInfo`, or "
        "counting from 1. With `none` there is one page.",
    )
    items: str = Field("{{ body }}", description="One expression: a page's list, or for `graphql` the connection.")
    next: str | None = Field(
        None, description="One expression: the next cursor, or for `link` the next URL. Null or empty ends the list."
    )
    when: str | None = Field(None, description="One expression that reads `item`. Items are kept only if it is true.")
    key: str | None = Field(
        None, description="One expression that reads `item`. Of the items that give the same value, the first is kept."
    )
    partial: str | None = Field(
        None, description="One expression: whether a page says that the service left items out. It sets `truncated`."
    )
    param: str | None = Field(
        None, description="The parameter that chooses the page. By default `cursor`, `after` or `page`, as `by` is."
    )
    size_param: str | None = Field(None, description="The parameter that sets how many items a page holds.")
    size: int = Field(100, ge=1, description="The most items to ask for in one page.")
    limit: int = Field(30, ge=1, le=MAX_ITEMS, description="The default of the tool's `limit`.")

    @model_validator(mode="after")
    def _says_what_is_next(self) -> Self:
        if self.by == "cursor" and not self.next:
            raise ValueError('`by: cursor` needs `next`, as in next: "{{ body.next_cursor }}"')
        if self.next and self.by not in ("cursor", "link"):
            raise ValueError("`next` belongs with `by: cursor` or `by: link`")
        return self

    @property
    def page_param(self) -> str | None:
        default = {"cursor": "cursor", "graphql": "after", "number": "page"}.get(self.by)
        return default and (self.param or default)


class HttpTool(Section):
    """One request. Inputs that its templates do not place go, by name, in the body if it has one, else the query."""

    description: str = Field("", description="What it does. Models read this.")
    method: Method | None = Field(None, description="By default POST with `body`, `form` or `graphql`, else GET.")
    path: Annotated[str, AfterValidator(_path)] = Field(
        "", description="What follows `base_url`. Each `{{ … }}` is one segment, unless it uses `split('/')`."
    )
    inputs: dict[str, ValueSchema] = Field(
        {}, description="Each input's type name or JSON Schema. With `default: null` it is left out unless given."
    )
    query: dict[str, Any] = Field({}, description="Query parameters. Strings are templates, and null leaves one out.")
    headers: dict[HeaderName, str] = Field({}, description="Headers of this tool. They are templates.")
    body: Any = Field(None, description="The JSON body. Strings are templates, and null leaves a key out.")
    form: dict[str, Any] | None = Field(None, description="A form to send in place of JSON.")
    graphql: str | None = Field(None, description="A GraphQL document. Inputs reach it only as variables.")
    variables: dict[str, Any] = Field({}, description="The document's variables. Strings are templates.")
    effect: Effect | None = Field(
        None, description="By default `read` for GET, HEAD, QUERY and GraphQL queries, else `write`."
    )
    refuse: str | None = Field(None, description="A template. If it gives a message, the call fails and is not sent.")
    error: str | None = Field(None, description="Replaces the Toolset's `error`.")
    pages: Pages | None = Field(None, description="Makes the tool a list that is fetched page by page.")
    result: Any = Field(
        None,
        description="The result, or under `pages` each item of it. Strings are templates that read `body`, `status`, "
        "`headers` and `item`. By default the body, or the item.",
    )
    timeout: Duration | None = Field(None, gt=0, description="How long a call may take, with all its pages.")
    on_unknown: OnUnknown = Field("wait", description="What to do when nobody knows whether a write took effect.")

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self._bodies > 1:
            raise ValueError("a tool has at most one of `body`, `form` and `graphql`")
        if self._bodies and self.verb in ("GET", "HEAD"):
            raise ValueError(f"a {self.verb} request has no body")
        if self.variables and self.graphql is None:
            raise ValueError("`variables` belongs with `graphql`")
        if self.pages and "limit" in self.inputs:
            raise ValueError("`pages` gives the tool its own input `limit`; set `pages.size_param` to pass a size on")
        if self.pages and self.real_effect != "read":
            raise ValueError("a tool with `pages` is sent several times, so it needs `effect: read`")
        return self

    @property
    def _bodies(self) -> int:
        return sum(it is not None for it in (self.body, self.form, self.graphql))

    @property
    def verb(self) -> str:
        return self.method or ("POST" if self._bodies else "GET")

    @property
    def real_effect(self) -> Effect:
        reads = not re.search(r"\bmutation\b", self.graphql) if self.graphql else self.verb in _SAFE
        return self.effect or ("read" if reads else "write")

    @property
    def optional_inputs(self) -> list[str]:
        return [name for name, schema in self.inputs.items() if "default" in schema and schema["default"] is None]

    def request_templates(self) -> list[str]:
        return [text for key in REQUEST_FIELDS for _, text in texts(getattr(self, key))]

    def spec(self, name: str) -> ToolSpec:
        optional = self.optional_inputs
        inputs = {key: _optional(schema) if key in optional else schema for key, schema in self.inputs.items()}
        output = _schema_of(self.result)
        if self.pages:
            inputs["limit"] = field(
                "integer", "The most items to give.", minimum=1, maximum=MAX_ITEMS, default=self.pages.limit
            )
            truncated = field("boolean", "Whether there may be more.")
            output = object_schema({"items": {"type": "array", "items": output}, "truncated": truncated})
        return ToolSpec(
            name=name,
            description=self.description,
            effect=self.real_effect,
            input=object_schema(inputs, optional),
            output=output or None,
            on_unknown=self.on_unknown,
            timeout=self.timeout,
        )


def _optional(schema: JsonObject) -> JsonObject:
    """It has no default, so that absence can be told from null. It takes null, which templates give for nothing."""
    schema = {word: value for word, value in schema.items() if word != "default"}
    if isinstance(types := schema.get("type"), str | list) and "null" not in types:
        schema["type"] = [*([types] if isinstance(types, str) else types), "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _schema_of(result: Json) -> JsonObject:
    if not isinstance(result, dict) or is_each(result):
        return {}
    return object_schema({key: _schema_of(part) for key, part in result.items()})
