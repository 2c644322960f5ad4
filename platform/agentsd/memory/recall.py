"""Finds what an agent remembers."""

from collections.abc import Sequence

from agentsd.compiler.revision import Revision
from agentsd.contracts.values import well_formed
from agentsd.manifests.recall import RecallSettings
from agentsd.memory.search import Found, Part, Search
from agentsd.store.items import Kind
from agentsd.store.search import Scope
from agentsd.supplies import Spender, Supplies

REMEMBERED: tuple[Kind, ...] = ("note", "turn", "summary", "preference")


class Recall:
    """Get the process's one instance with `supplies.shared(Recall)`."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._search = supplies.shared(Search)

    async def search(
        self,
        agent: str,
        query: str,
        *,
        user: str | None,
        kinds: Sequence[Kind] | None = None,
        limit: int = 10,
        spender: Spender | None = None,
    ) -> Found:
        """Search a user's items, and the notes that an operator kept for all. With no user, the agent's own items.

        A run that named no user was still somebody's, such as a stranger's who called a webhook, so nothing that it
        kept reaches a user's run. `agent` is an identity. Within a run, pass the run's `spender`.
        """
        live = await self._supplies.live()
        revision, name = (live.revision, live.name(agent)) if live else (Revision({}), agent)
        settings = revision.agents[name].recall if name in revision.agents else RecallSettings(embedding=False)
        parts = [Part(Scope(agent, user and well_formed(user)), kinds or REMEMBERED)]
        if user is not None and "note" in parts[0].kinds:
            parts.append(Part(Scope(agent, shared=True), ["note"]))
        return await self._search(parts, query, limit, settings, revision.models, spender)
