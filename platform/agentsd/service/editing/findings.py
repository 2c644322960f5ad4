"""The compiler's diagnostics, each with the place in a skill that it concerns."""

from collections.abc import Iterable

from msgspec import Struct

from agentsd.manifests.diagnostics import Diagnostic
from agentsd.manifests.editing.document import as_read
from agentsd.manifests.places import texts
from agentsd.manifests.yaml import parse
from agentsd.service.editing.sources import SkillDraft


class SkillFinding(Struct, frozen=True):
    diagnostic: Diagnostic
    place: list[str | int] | None
    """The keys that lead to it from the top of the skill. None if it is elsewhere in the project."""


def placed(diagnostics: Iterable[Diagnostic], draft: SkillDraft) -> list[SkillFinding]:
    text = as_read(draft.content)
    documents, lines = parse(draft.path, text), text.split("\n")
    keys = [(span.key, index, place) for index, it in enumerate(documents) for place, span in it.spans.items()]
    prompts = {path: place[:-1] for place, path in texts(documents[draft.document].data) if place[-1] == "file"}

    def locate(found: Diagnostic) -> list[str | int] | None:
        if found.file != draft.path:
            return list(prompts[found.file]) if found.file in prompts else None
        offset = sum(len(line) + 1 for line in lines[: found.line - 1]) + found.column - 1
        _, index, place = max(
            (it for it in keys if it[0] <= offset), key=lambda it: (it[0], len(it[2])), default=keys[0]
        )
        return list(place) if index == draft.document else None

    return [SkillFinding(it, locate(it)) for it in diagnostics]
