import json

import pytest

from agentsd.compiler.openapi.large_yaml import load
from agentsd.contracts.schemas import Schema
from agentsd.manifests.files import MAX_FILE_BYTES
from tests.compiler.checking import at_caret, compiled, only_problem
from tests.support.web_api import http_tools, web_api

DOCUMENT = """
openapi: 3.0.3
servers: [{url: "https://{region}.pets.test/v1", variables: {region: {default: eu}}}]
paths:
  /pets:
    get:
      operationId: listPets
      summary: List {{ pets }}.
      parameters:
        - {name: tags, in: query, schema: &texts {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: *texts}
        - {name: kinds, in: query, style: pipeDelimited, schema: *texts}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: range, in: query, schema: {type: object, properties: {low: {type: integer}}}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: "page[size]", in: query, schema: {type: integer, default: 20}}
        - {name: X-Shop, in: header, schema: {type: string, enum: [on, no]}}
        - {name: key, in: query, required: true, schema: {type: string}}
        - {name: session, in: cookie, schema: {type: string}}
  /pets/{id}:
    parameters: [$ref: "#/components/parameters/id"]
    patch:
      operationId: pets/update
      requestBody: {content: {application/merge-patch+json: {schema: {$ref: "#/components/schemas/Pet"}}}}
    put:
      requestBody: {required: true, content: {application/json: {schema: *texts}}}
    post:
      operationId: feed
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {food: *texts, note: {type: string}}}
            encoding: {food: {style: deepObject}}
  /search:
    post:
      operationId: search
      parameters: [{name: page, in: query, required: true, schema: {type: integer}}]
      requestBody: {content: {application/json: {schema: {properties: {accept: {}, size: {}, limit: {}}}}}}
  /upload: {post: {operationId: upload, requestBody: {content: {multipart/form-data: {}}}}}
  /outside: {get: {operationId: outside, parameters: [$ref: "other.yaml#/a"]}}
  /lost: {get: {operationId: lost, parameters: [$ref: "#/components/nothing"]}}
  /loop: {get: {operationId: loop, parameters: [$ref: "#/components/parameters/loop"]}}
  /odd: {get: {operationId: odd, parameters: 7}}
  /far: {get: {operationId: far, servers: [url: "https://files.pets.test"]}}
  /m/{a}: {get: {operationId: matrix, parameters: [{name: a, in: path, style: matrix}]}}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
    loop: {$ref: "#/components/parameters/loop"}
  schemas:
    Named: {required: [name, created], properties: {name: {type: string}, created: {type: string, readOnly: true}}}
    Pet:
      allOf:
        - $ref: "#/components/schemas/Named"
        - type: object
          properties:
            id: {type: string}
            owner: {type: string, nullable: true, default: nobody}
            age: {type: [integer, "null"], exclusiveMinimum: 0}
            parent: {$ref: "#/components/schemas/Pet"}
"""


def toolset(operations, rest="", file="api.yaml"):
    return f"kind: Toolset\nname: pets\nopenapi:\n  file: {file}\n  operations: {operations}\n  {rest}\n"


async def test_operations_are_called_as_the_document_says(project):
    project.write("api.yaml", "\ufeff" + DOCUMENT.replace("\n", "\r\n"))
    operations = (
        "{list: listPets, update: pets/update, set: 'PUT /pets/{id}', feed: {operation: feed, result: '{{ status }}'}}"
    )
    async with web_api() as api:
        rest = f"base_url: {api.url}\n  auth: {{type: query, name: key, secret: PETS_KEY}}"
        async with http_tools(project, toolset(operations, rest), "k") as use:
            lists = dict.fromkeys(("tags", "ids", "kinds"), ["a", "b"])  # noqa: RUF024
            objects = {"filter": {"a": 1}, "range": {"low": 2}, "where": {"b": 3}}
            await use("list", **lists, **objects, page_size=5, **{"X-Shop": "on"})
            await use("list")
            await use("update", id=7, body_id="x", name="Rex", owner=None, parent={"name": "Max", "parent": {}})
            await use("update", id=7, name="Rex")
            await use("set", id=7, body=["a"])
            assert await use("feed", id=7, food=["a", "b"]) == 200
    full, bare, patch, small_patch, put, form = api.seen
    assert "&".join(map("=".join, full.query)) == (
        'tags=a&tags=b&ids=a,b&kinds=a|b&filter[a]=1&low=2&where={"b":3}&page[size]=5&key=k'
    )
    assert (full.headers["x-shop"], bare.query, "x-shop" in bare.headers) == ("on", [("key", "k")], False)
    assert (patch.line, patch.headers["content-type"]) == ("PATCH /pets/7", "application/merge-patch+json")
    assert patch.body == {"id": "x", "name": "Rex", "owner": None, "parent": {"name": "Max", "parent": {}}}
    assert (small_patch.body, put.body, form.body) == ({"name": "Rex"}, ["a"], "food%5B%5D=a&food%5B%5D=b")

    update = Schema(use.specs["update"].input)
    for wrong in ({"id": 0}, {"age": 0}, {"created": "x"}, {"name": None}, {"parent": {"name": 1}}):
        assert update.problem({"id": 1, "name": "a"} | wrong), wrong
    assert (use.specs["list"].description, use.specs["list"].effect) == ("List {{ pets }}.", "read")


async def test_paging_parameters_go_where_the_document_has_them(project):
    project.write("api.yaml", DOCUMENT)
    operations = "{search: {operation: search, effect: read, pages: {by: number, size_param: size}}}"
    async with web_api() as api, http_tools(project, toolset(operations, f"base_url: {api.url}")) as use:
        api.answer([1]).answer([])
        assert await use("search", accept=True, body_limit=1) == {"items": [1], "truncated": False}
    body = {"accept": True, "size": 31, "limit": 1}
    assert [(it.query, it.body) for it in api.seen] == [([("page", "1")], body), ([("page", "2")], body)]


def test_the_revision_holds_only_the_chosen_operations_of_a_large_document(project):
    document = load(DOCUMENT) | {"x-padding": "x" * MAX_FILE_BYTES}
    project.write("api.json", json.dumps(document))
    first = compiled(project, toolset("[listPets, pets/update]", file="api.json"))
    resource = first.revision.toolsets.resources["pets"]
    assert list(resource.tools) == ["pets.list_pets", "pets.pets_update"]
    assert (resource.spec["http"]["base_url"], "openapi" in resource.spec) == ("https://eu.pets.test/v1", False)
    assert "api.json" in first.includes

    del document["paths"]["/upload"]
    project.write("api.json", json.dumps(document))
    assert compiled(project).revision.digest == first.revision.digest
    document["paths"]["/pets"]["get"]["summary"] = "Changed."
    project.write("api.json", json.dumps(document))
    assert compiled(project).revision.digest != first.revision.digest


def test_schemas_that_all_refer_to_each_other_stay_small(project):
    fields = {f"f{n}": {"$ref": f"#/components/schemas/s{n}"} for n in range(30)}
    schemas = {f"s{n}": {"type": "object", "properties": fields} for n in range(30)}
    body = {"content": {"application/json": {"schema": {"type": "array", "items": fields["f0"]}}}}
    document = {
        "openapi": "3.1.0",
        "paths": {"/a": {"post": {"requestBody": body}}},
        "components": {"schemas": schemas},
    }
    project.write("api.json", json.dumps(document))
    revision = compiled(project, toolset("[POST /a]", "base_url: https://a.test", "api.json")).revision
    assert len(json.dumps(revision.toolsets.resources["pets"].tools["pets.post_a"].input)) < 20_000


@pytest.mark.parametrize(
    ("operations", "caret", "words"),
    [
        ("[listPets, listPest]", "listPest", "did you mean 'listPets'?"),
        ("[upload]", "upload", "multipart/form-data; only JSON and forms"),
        ("{a: outside}", "outside", "outside the document"),
        ("[lost]", "lost", "leads nowhere"),
        ("[loop]", "loop", "leads only to itself"),
        ("[odd]", "odd", "does not follow OpenAPI"),
        ("[far]", "far", "served at https://files.pets.test"),
        ("[matrix]", "matrix", "style matrix"),
        ("{a: {operation: feed, result: '{{ bdy.a }}'}}", "bdy", "did you mean 'body'?"),
    ],
)
def test_an_operation_that_cannot_be_a_tool_is_reported_at_its_name(project, operations, caret, words):
    project.write("api.yaml", DOCUMENT)
    found = only_problem(project, toolset(operations) + "---\n{kind: Agent, name: a, grants: [allow: pets.*]}")
    assert at_caret(found).startswith(caret)
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("swagger: '2.0'", "convert it from Swagger"),
        ("", "not an OpenAPI"),
        ("a: [", "line 2"),
        ("a: " + "[" * 200, "nested more than"),
        ("a: {<<: 1}", "cannot be read"),
        (DOCUMENT.replace("https://{region}.pets.test", ""), "add `base_url`"),
    ],
)
def test_a_document_that_cannot_be_used_says_why(project, text, words):
    project.write("api.yaml", text)
    found = only_problem(project, toolset("[listPets]"))
    assert words in f"{found.message} {found.hint}"


async def test_the_habits_of_generators_are_understood(project):
    project.write(
        "api.yaml",
        """
openapi: 3.2.0
paths:
  "/pets/{id}?comp=tags&of={id}#Update":
    put:
      operationId: update
      parameters: [{name: id, in: path, schema: {type: integer}}]
      requestBody:
        content:
          application/json-patch+json: {$ref: "#/components/mediaTypes/pet"}
          application/json: {$ref: "#/components/mediaTypes/pet"}
components:
  mediaTypes:
    pet:
      schema:
        allOf:
          - required: [made, seen]
            properties: {made: {allOf: [$ref: "#/components/schemas/Stamp"]}, seen: {}, kind: {type: string}}
          - properties: {seen: {readOnly: true}, kind: {enum: [dog]}, price: {type: number, multipleOf: 0.01}}
  schemas: {Stamp: {type: string, readOnly: true}}
""",
    )
    async with web_api() as api, http_tools(project, toolset("[update]", f"base_url: {api.url}")) as use:
        await use("update", id=7, kind="dog", price=19.99)
    [sent] = api.seen
    assert (sent.line, sent.query) == ("PUT /pets/7", [("comp", "tags"), ("of", "7")])
    assert (sent.headers["content-type"], sent.body) == ("application/json", {"kind": "dog", "price": 19.99})
    schema = Schema(use.specs["update"].input)
    assert schema.problem({"id": 7, "kind": "cat"}) and not schema.problem({"id": 7, "price": 19.99})


async def test_what_version_3_2_added_is_sent_or_refused_by_name(project):
    project.write(
        "api.yaml",
        """
openapi: 3.2.0
$self: https://pets.test/api
paths:
  /pets:
    query:
      operationId: find
      parameters:
        - {name: note, in: header, content: {text/plain: {schema: {type: string}}}}
        - name: all
          in: querystring
          content:
            application/x-www-form-urlencoded:
              schema: {required: [ids], properties: {ids: {type: array}, near: {type: object}, sort: {type: string}}}
              encoding: {ids: {explode: false}}
      requestBody: {content: {application/json: {schema: {$ref: "https://pets.test/api#/components/schemas/Like"}}}}
    get: {operationId: raw, parameters: [{name: q, in: querystring, content: {application/json: {}}}]}
    additionalOperations: {COPY: {operationId: copy}}
components: {schemas: {Like: {properties: {name: {type: string}}}}}
""",
    )
    for operation, words in (("raw", "'q' is not a form"), ("copy", "its method is COPY")):
        assert words in only_problem(project, toolset(f"[{operation}]", "base_url: https://a.test")).message
    async with web_api() as api, http_tools(project, toolset("[find]", f"base_url: {api.url}")) as use:
        await use("find", ids=[1, 2], near={"x": 1}, note="a b", name="Rex")
    [sent] = api.seen
    assert (sent.line, sent.query, sent.body) == ("QUERY /pets", [("ids", "1,2"), ("near", '{"x":1}')], {"name": "Rex"})
    assert (sent.headers["note"], use.specs["find"].effect) == ("a b", "read")
