"""What an agent is told of its memory, unasked."""

from agentsd.contracts.values import JsonObject
from agentsd.manifests.agent import Agent
from agentsd.memory.preferences import fitting, preferences_of
from agentsd.memory.prompting import as_data, prompt_text, row_tokens
from agentsd.memory.recall import Recall
from agentsd.models.estimate import text_tokens
from agentsd.store.items import Item, ListItems
from agentsd.supplies import Spender, Supplies

_SUMMARIES = 5


async def briefing(
    supplies: Supplies, agent: Agent, identity: str, user: str | None, prompt: str, spender: Spender
) -> str:
    """Text to follow the system prompt. It is asked for once in each conversation of an agent that has `memory`.

    It holds the user's preferences, the summaries that bear on the prompt, and the latest summary.
    """
    room = agent.memory.briefing_tokens - text_tokens(_text([])) if agent.memory else 0
    if room <= 0:
        return ""
    latest = await supplies.store.ask(
        ListItems(identity, user, own=user is None, kinds=["summary"], limit=2, newest_first=True)
    )
    summaries = latest.items[:1]
    if len(latest.items) > 1:
        found = await supplies.shared(Recall).search(
            identity, prompt, user=user, kinds=["summary"], limit=_SUMMARIES, spender=spender
        )
        summaries = [*(hit.item for hit in found.hits), *summaries]
    kept_for_summaries = sum(map(_cost, fitting(summaries, _cost, room // 2)))
    preferences = await preferences_of(supplies, identity, user, prompt, _cost, room - kept_for_summaries, spender)
    summaries = fitting(summaries, _cost, room - sum(map(_cost, preferences)))
    items = [*preferences, *sorted(summaries, key=lambda item: item.at)]
    return _text(items) if items else ""


def _text(items: list[Item]) -> str:
    return f"{prompt_text('briefing')}\n{as_data('memory', map(_row, items))}"


def _row(item: Item) -> JsonObject:
    return {"date": item.at.date().isoformat(), item.kind: item.text}


def _cost(item: Item) -> int:
    return row_tokens(_row(item))
