"""What a long-lived process holds does not grow with its past."""

import gc
import sys

from agentsd.service import marks, repeats
from tests.support.hosted import hosted

MANIFESTS = """
    {kind: Agent, name: a, skills: [s], grants: [{allow: t.*}]}
    ---
    {kind: Skill, name: s, steps: {v: {tool: t.v}}}
"""


async def test_the_code_of_a_toolset_is_let_go_once_no_revision_in_use_has_it(project):
    project.manifests(MANIFESTS)
    mark = str(project.root)
    async with project.open() as platform:
        for edition in range(4):
            project.tools(f"MARK = {mark!r}\n@tool\ndef v() -> int:\n    return {edition}")
            await platform.apply(await platform.plan())
            assert (await platform.run("a", skill="s")).output == edition
            gc.collect()
    toolsets = [it for name, it in sys.modules.items() if name.startswith("_agentsd_toolset_")]
    assert 1 <= sum(getattr(it, "MARK", None) == mark for it in toolsets) <= 2


async def test_keys_are_read_in_pages_and_an_old_one_is_free_before_its_turn_to_go(project, monkeypatch):
    monkeypatch.setattr(repeats, "_READ_AT_ONCE", 2)
    monkeypatch.setattr(marks, "_DROPPED_AT_ONCE", 1)

    async def replayed(api, key):
        answer = await api.post("/api/v1/agents/a/items", json={"text": "Hi"}, headers={"Idempotency-Key": key})
        return "Idempotent-Replayed" in answer.raise_for_status().headers

    async with hosted(project, "{kind: Agent, name: a}") as (_, api):
        assert [await replayed(api, key) for key in "abcde"] == [False] * 5
    async with hosted(project) as (_, api):
        assert [await replayed(api, key) for key in "abcde"] == [True] * 5
        monkeypatch.setattr(repeats, "KEPT_FOR", 0)
        assert not await replayed(api, "e")
