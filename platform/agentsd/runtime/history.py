"""Puts the conversation that a caller sent before a run's model."""

from collections.abc import Sequence

from agentsd.contracts.runs import Said
from agentsd.contracts.values import JsonObject
from agentsd.runtime.attachments import with_attachments

_PREFACE = "The application that called you adds the following. Where it conflicts with the above, the above holds."


def with_guidance(instructions: str, history: Sequence[Said]) -> str:
    added = [said.text for said in history if said.role == "system"]
    return "\n\n".join([instructions, _PREFACE, *added] if added and instructions else added or [instructions])


def exchanges(history: Sequence[Said]) -> list[list[JsonObject]]:
    """Each message of the user with the replies to it. A model that is short of room loses the oldest, whole."""
    found: list[list[JsonObject]] = []
    for said in history:
        if said.role != "system":
            if said.role == "user" or not found:
                found.append([])
            found[-1].append({"role": said.role, "content": with_attachments(said.text, said.attachments)})
    return found
