"""An OpenAPI document: its operations, and the parts that its references lead to."""

import json
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from agentsd.contracts.values import Json, JsonObject

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")
_MAX_HOPS = 50


class Unsupported(Exception):
    """The document says something that cannot become a tool."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class Endpoint(NamedTuple):
    method: str
    path: str
    shared: JsonObject
    """What the path says for all its methods."""
    operation: JsonObject


class ApiDocument:
    def __init__(self, path: str, text: str) -> None:
        try:
            if path.lower().endswith(".json"):
                data = json.loads(text)
            else:
                from agentsd.compiler.openapi.large_yaml import load

                data = load(text)
        except (ValueError, RecursionError) as error:
            raise Unsupported(f"{path} cannot be read: {' '.join(str(error).split())}") from None
        if not isinstance(data, dict) or not str(data.get("openapi")).startswith(("3.0", "3.1", "3.2")):
            hint = "convert it from Swagger 2.0" if isinstance(data, dict) and "swagger" in data else None
            raise Unsupported(f"{path} is not an OpenAPI 3.0, 3.1 or 3.2 document", hint)
        self.data: JsonObject = data

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        """Each by its `operationId`, and by its method and path."""
        found = {}
        for path, written in self.data.get("paths", {}).items():
            if not path.startswith("/") or not written.get("$ref", "#").startswith("#"):
                continue
            shared = self.resolved(written)
            usual = {method.upper(): shared[method] for method in filter(shared.get, _METHODS)}
            for method, operation in (usual | shared.get("additionalOperations", {})).items():
                endpoint = found[f"{method} {path}"] = Endpoint(method, path, shared, operation)
                if "operationId" in endpoint.operation:
                    found[str(endpoint.operation["operationId"])] = endpoint
        return found

    def resolved(self, part: Json) -> Json:
        """What a reference leads to, with the keys that stand beside it."""
        for _ in range(_MAX_HOPS):
            if not isinstance(part, dict) or not isinstance(reference := part.get("$ref"), str):
                return part
            target, beside = self._at(reference), {key: it for key, it in part.items() if key != "$ref"}
            part = target | beside if beside and isinstance(target, dict) else target
        raise Unsupported(f"the reference '{reference}' leads only to itself")

    def _at(self, reference: str) -> Json:
        reference = reference.removeprefix(self.data.get("$self", ""))
        if not reference.startswith("#/"):
            raise Unsupported(f"'{reference}' is outside the document", "bundle the document into one file")
        part: Json = self.data
        for key in unquote(reference).split("/")[1:]:
            try:
                part = part[int(key) if isinstance(part, list) else key.replace("~1", "/").replace("~0", "~")]
            except (LookupError, TypeError, ValueError):
                raise Unsupported(f"the reference '{reference}' leads nowhere") from None
        return part
