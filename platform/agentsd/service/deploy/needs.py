"""What a project needs of the machine that it is deployed to, as far as its manifests tell."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.revision import Revision
from agentsd.contracts import servers
from agentsd.contracts.values import Json
from agentsd.manifests.fields import listed
from agentsd.manifests.sources.mcp import McpSource
from agentsd.memory.documents import CONVERTED
from agentsd.models import local
from agentsd.models.providers import DEFAULT_MODELS, key_names
from agentsd.tools.library import BUILTIN_SPECS

_SOURCES_WITH_AN_EXTRA = ("a2a", "postgres", "s3", "web")
_PROGRAM_TOOLS = ("shell.run", "guide.run", "code.execute")
_MODEL_KEYS = ("model", "fallbacks", "embedding", "rerank")


class Needs:
    def __init__(self, revision: Revision) -> None:
        self._revision = revision
        catalog = Catalog(revision, BUILTIN_SPECS)
        self._granted = {agent: set(catalog.granted(agent)) for agent in revision.agents}
        self._tools = {tool for tools in self._granted.values() for tool in tools}

    @cached_property
    def extras(self) -> dict[str, str]:
        """Each with what it is for."""
        revision = self._revision
        found = {
            it.source_name: f"Toolset/{name}"
            for name, it in revision.toolsets.items()
            if it.source_name in _SOURCES_WITH_AN_EXTRA
        }
        if "documents.read" in self._tools:
            found["documents"] = "documents.read"
        for name, knowledge in revision.knowledge.resources.items():
            if any(path.lower().endswith(CONVERTED) for path in knowledge.sources):
                found["documents"] = f"Knowledge/{name}"
        if self._searches_by_default() and local.installed():
            found["local"] = "recall, as on this machine"
        for model, user in self._models:
            if model.startswith("local/"):
                found["local"] = user
        return found

    def _searches_by_default(self) -> bool:
        revision = self._revision
        searchers = [it.recall for it in revision.knowledge.values()]
        searchers += (
            it.recall for name, it in revision.agents.items() if it.memory or "memory.recall" in self._granted[name]
        )
        has_default = any("embedding" in it.default_for for it in revision.models.values())
        return not has_default and any(it.embedding is None for it in searchers)

    @cached_property
    def sandboxed(self) -> set[str]:
        """The tools with which some agent may run programs in a sandbox."""
        return {
            tool
            for agent, tools in self._granted.items()
            for tool in tools.intersection(_PROGRAM_TOOLS)
            for granted in self._revision.policy(agent).about(tool)
            if granted.rule.allow and granted.rule.sandbox != "none"
        }

    @cached_property
    def secrets(self) -> dict[str, list[str]]:
        """Those that the project names, each with what uses it."""
        return dict(sorted(self._revision.secret_names().items()))

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those that models and buckets may use without naming them. Some providers have other ways to sign in."""
        found: dict[str, str] = {}
        for name, toolset in self._revision.toolsets.items():
            if source := toolset.s3:
                unsaid = ["S3_BUCKET", "S3_ENDPOINT_URL"] * (not source.bucket) + ["AWS_REGION"] * (not source.region)
                found |= dict.fromkeys(unsaid, f"Toolset/{name}")
        for model, user in self._models:
            declared = self._revision.models.get(user.removeprefix("Model/"))
            has_own = declared and declared.model == model and (declared.secret or declared.base_url)
            if not has_own and not model.startswith("local/"):
                found[key_names(model.partition("/")[0])[0]] = model
        if "default" not in self._revision.models:
            found = {key: "the default model, if this is the first key set" for key, _ in DEFAULT_MODELS} | found
        return {key: use for key, use in found.items() if key not in self.secrets}

    @cached_property
    def _models(self) -> list[tuple[str, str]]:
        """Each model's id, and the manifest that has it."""
        return [
            (model, key)
            for key, resource in self._revision.resources.items()
            if not key.startswith("Toolset/")
            for model in _texts_under(_MODEL_KEYS, resource.spec)
            if (provider := model.partition("/")[0]) != model and provider.isidentifier()
        ]

    @cached_property
    def servers(self) -> dict[str, McpSource]:
        """The MCP servers that are started as programs, by Toolset."""
        return {name: it.mcp for name, it in self._revision.toolsets.items() if it.mcp and it.mcp.command}

    @property
    def labels(self) -> set[str]:
        return {it.worker for it in self._revision.toolsets.values() if it.worker}

    @property
    def python(self) -> bool:
        return any(it.python for it in self._revision.toolsets.values())

    @property
    def on_loopback(self) -> list[str]:
        """The manifests with an address that means another machine once they are deployed."""
        return [
            key
            for key, resource in self._revision.resources.items()
            if key.startswith(("Model/", "Toolset/"))
            and any(map(is_loopback, _texts_under(("base_url", "url"), resource.spec)))
        ]

    @property
    def outer_workspaces(self) -> list[str]:
        return [it.workspace for it in self._revision.agents.values() if it.workspace and leads_out(it.workspace)]


def leads_out(path: str) -> bool:
    return path.startswith("/") or ".." in PurePosixPath(path).parts


def is_loopback(url: str) -> bool:
    try:
        return servers.is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def _texts_under(keys: tuple[str, ...], value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (it for key in keys for it in listed(value.get(key)) if isinstance(it, str))
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts_under(keys, inner)
