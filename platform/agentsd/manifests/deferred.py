"""Sections that few projects use. Each is imported, and its schema built, only when a manifest has one."""

from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from agentsd.manifests.fields import Section


@dataclass(frozen=True)
class Deferred:
    """Stands for a section in a field's type. Errors and JSON Schema are those of the section itself."""

    module: str
    name: str

    @property
    def section(self) -> type[Section]:
        section: type[Section] = getattr(import_module(f"agentsd.manifests.{self.module}"), self.name)
        return section

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(lambda data: self.section.model_validate(data))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        self.section.model_rebuild()
        # Wrapped, it becomes a definition that is referred to, as any other section does.
        return handler(core_schema.definitions_schema(self.section.__pydantic_core_schema__, []))


def deferred(module: str, name: str) -> Any:
    """The type to use in place of importing `name` from that module of this package."""
    return Annotated[object, Deferred(module, name)]
