"""The revision that a run of the host is on: its bundled manifests, with the project's models and agents."""

from pathlib import Path

from msgspec.structs import replace

from agentsd import bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.project import Compilation
from agentsd.compiler.revision import Resource, Revision, resource_key
from agentsd.contracts.errors import NotFound, unknown
from agentsd.engines.hosting import HOST_KEY
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.settings import DEFAULT_ENVIRONMENT

FOLDER = Path(bundled.__file__).with_name("host")
"""It is laid out like any project."""


def compilation() -> Compilation:
    return Compilation(ProjectFiles(FOLDER), DEFAULT_ENVIRONMENT, ParseCache())


def texts() -> dict[str, str]:
    files = ProjectFiles(FOLDER)
    Compilation(files, DEFAULT_ENVIRONMENT, ParseCache())
    return {path: text for path in (*files.manifests(), *files.includes) if (text := files.read(path))}


def fitted(own: Revision, applied: Revision, source: Revision, model: str | None) -> Revision:
    """It may call the agents of `applied`, and has the Models of `source`."""
    resources, models = dict(own.resources), source.models
    host = resources.pop("Agent/host")
    resources[HOST_KEY] = replace(host, spec=host.spec | {"model": model}) if model else host
    if model and model not in models and "/" not in model and model != "default":
        raise NotFound(unknown("Model", model, models, "a litellm id, such as openai/gpt-4o, works too"))
    # Where Models are declared, the ambient one is never chosen.
    if model in models or any(it.name == "default" or "chat" in it.default_for for it in models.values()):
        resources |= {resource_key("Model", name): it for name, it in models.resources.items()}
    for name, agent in applied.agents.resources.items():
        described = {key: it for key, it in agent.spec.items() if key in ("kind", "name", "description")}
        resources[resource_key("Agent", name)] = Resource(described)
    for name in own.toolsets:  # so that research searches where the project has chosen to
        theirs = applied.toolsets.resources.get(name)
        if theirs and (theirs.spec.get("extends") == name or name == "web" in theirs.spec):
            resources[resource_key("Toolset", name)] = theirs
    return Revision(resources)
