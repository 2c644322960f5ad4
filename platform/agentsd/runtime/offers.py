"""The tools that a model is shown: without the arguments that its grants fix, and no more than it can handle."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from agentsd.compiler.catalog import Catalog
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.values import JsonObject
from agentsd.runtime.naming import offered_names

if TYPE_CHECKING:
    from agentsd.runtime.relevance import Relevance

SEARCH = "search tools"
"""No real tool can have this name."""
_FOUND_AT_ONCE = 8
_FAMILIES_NAMED = 60


class Menu:
    """Some tools of one agent. It is shared by every conversation that has just these."""

    def __init__(self, catalog: Catalog, agent: str, tools: Sequence[str]) -> None:
        self.catalog = catalog
        self.tools = tools
        self.most = catalog.revision.agents[agent].max_tools
        self.is_long = len(tools) > self.most
        self.by_name = offered_names([*tools, SEARCH] if self.is_long else tools)
        self.names = {tool: name for name, tool in self.by_name.items()}
        self._agent = agent
        self._entries: dict[str, tuple[JsonObject, JsonObject]] = {}

    def offer(self, tool: str) -> JsonObject:
        return self._search_offer if tool == SEARCH else self._entry(tool)[0]

    def fixed(self, tool: str) -> JsonObject:
        return self._entry(tool)[1]

    @cached_property
    def relevance(self) -> "Relevance":
        from agentsd.runtime.relevance import Relevance  # its pattern is slow to compile

        return Relevance(self.catalog[tool] for tool in self.tools)

    def _entry(self, tool: str) -> tuple[JsonObject, JsonObject]:
        if tool not in self._entries:
            spec = self.catalog[tool]
            schema, fixed = spec.input, self.catalog.rules(self._agent, tool).fixed(spec)
            if fixed:
                schema = schema | {
                    "properties": {name: it for name, it in schema["properties"].items() if name not in fixed},
                    "required": [name for name in schema.get("required", ()) if name not in fixed],
                }
            self._entries[tool] = (
                {"name": self.names[tool], "description": spec.description, "parameters": schema},
                fixed,
            )
        return self._entries[tool]

    @cached_property
    def _search_offer(self) -> JsonObject:
        families = Counter(tool.partition(".")[0] for tool in self.tools).most_common(_FAMILIES_NAMED)
        return {
            "name": self.names[SEARCH],
            "description": f"You have {len(self.tools)} tools, and see only some. Search for the others, and those "
            f"that are found can then be called. Their kinds: {', '.join(sorted(name for name, _ in families))}.",
            "parameters": object_schema({"query": field("string", "A few words on what the tool should do.")}),
        }


class Offers:
    """What one conversation is shown of a menu. A tool that is not shown can still be called by its name."""

    def __init__(self, menu: Menu, prompt: str) -> None:
        self.menu = menu
        self._shown = list(menu.tools)
        if menu.is_long:
            own_first = sorted(menu.tools, key=lambda tool: not tool.startswith(("skill.", "agent.")))
            self._shown = list(dict.fromkeys([*menu.relevance.ranked(prompt), *own_first]))[: menu.most - 1]

    def current(self) -> list[JsonObject]:
        """In a fixed order, so that a provider's prompt cache holds for as long as the tools stay the same."""
        return [*map(self.menu.offer, [*sorted(self._shown), SEARCH] if self.menu.is_long else self._shown)]

    def find(self, query: str) -> list[str]:
        return self.menu.relevance.ranked(query)[: min(_FOUND_AT_ONCE, self.menu.most - 1)]

    def add(self, tools: Sequence[str]) -> None:
        """They take the places of the least relevant."""
        self._shown = list(dict.fromkeys([*tools, *self._shown]))[: len(self._shown)]
