"""The built-in host as the engine sees it: a small revision of its own, beside the project's.

No tool or skill of the host is in the project's catalog, so no grant can name one. Each of its runs keeps that
revision among its events, and the agents that it calls run on the project's.
"""

from pathlib import Path
from typing import Final

from msgspec.structs import replace

from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.runs import SERVER
from agentsd.engines.deployments import Deployment, Deployments, Site
from agentsd.manifests.agent import Agent
from agentsd.store.revisions import StoredRevision

HOST: Final = "@host"
"""Its name and its identity. No manifest can have this name."""
HOST_KEY: Final = resource_key("Agent", HOST)


class HostDeployment(Deployment):
    def __init__(self, content: str, project: Deployment, site: Site, state: Path) -> None:
        own = tuple(site.host_tools())
        stored = StoredRevision(project.record, project.identities | {HOST_KEY: HOST}, project.includes, content)
        super().__init__(stored, site._replace(builtins=(*site.builtins, *own)), state, [it.spec for it in own])
        self.record = replace(project.record, digest=self.revision.digest)
        self._project = project
        # What a named Grant allows is for its skills' steps. Offered `web.fetch`, the model would need no approval.
        named = [self.revision.grants[it] for it in self.revision.agents[HOST].grants if isinstance(it, str)]
        patterns = [pattern for grant in named for rule in grant.rules for pattern in rule.allow]
        self.program.internal |= {f"agent.{HOST}", *(tool for it in patterns for tool in self.catalog.matching(it))}

    def _read(self, content: str) -> Revision:
        resources = Revision.from_json(content).resources
        host = Agent.model_validate(resources[HOST_KEY].spec).model_copy(update={"name": HOST})
        return Revision(resources, {HOST_KEY: host})

    @property
    def callees(self) -> Deployment:
        return self._project

    def place_of(self, tool: str | None) -> str:
        """It works on the project's files."""
        return SERVER

    def authority(self, deployments: Deployments) -> Deployments:
        return _Fixed(self)


class _Fixed(Deployments):
    """No apply changes the host's grants or budgets."""

    def __init__(self, deployment: Deployment) -> None:
        self.known = deployment
