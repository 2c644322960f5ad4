"""Reads the documents that a Knowledge names."""

from agentsd.compiler.revision import Resource
from agentsd.contracts.values import JsonObject
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.knowledge import Knowledge
from agentsd.manifests.places import Problem


def with_documents(knowledge: Knowledge, spec: JsonObject, files: ProjectFiles) -> tuple[Resource, list[Problem]]:
    return Resource(spec), []
