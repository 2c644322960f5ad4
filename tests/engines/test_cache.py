import asyncio

import pytest

from tests.support.skills import one_skill, tool_results

TOOLS = """
    @tool(effect="read")
    def price(symbol: str = "x") -> int:
        return log(symbol) - 1

    @tool(effect="read", cache="1h")
    def rate() -> int:
        return log("rate")
"""
PRICE = """x: {tool: t.price, with: {symbol: "{{ inputs.v }}"}, cache: 1h}"""
INPUT = "inputs: {v: {type: string, default: x}}"


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


async def test_a_result_is_reused_for_the_same_arguments_user_and_code(project):
    async def price(platform, symbol="x", user=None):
        return (await platform.run("a", skill="s", inputs={"v": symbol}, user=user)).output

    async with project.applied(one_skill(PRICE, skill=INPUT)) as platform:
        assert [await price(platform), await price(platform), await price(platform, "y")] == [0, 0, 0]
        assert await price(platform, user="ada") == 1
    async with project.applied(one_skill(PRICE, skill=INPUT, agent="description: Another revision.")) as platform:
        assert await price(platform) == 0
    project.tools(TOOLS.replace("- 1", "* 10"))
    async with project.applied() as platform:
        assert await price(platform) == 30


async def test_a_result_expires(project):
    async with project.applied(one_skill("x: {tool: t.price, cache: 100ms}")) as platform:
        await platform.run("a", skill="s")
        await asyncio.sleep(0.1)
        assert (await platform.run("a", skill="s")).output == 1


async def test_a_hit_passes_the_gate_and_its_approval_but_uses_no_limit(project):
    grants = "[{allow: t.price, approval: required, limit: 1/day}]"
    async with project.applied(one_skill(PRICE, skill=INPUT, grants=grants)) as platform:
        for _ in range(2):
            run = await platform.run("a", skill="s")
            assert (await platform.waits.decide(run.id, "approve")).output == 0
    async with project.applied(
        one_skill(PRICE, skill=INPUT, grants="[{allow: t.price, where: {symbol: y}}]")
    ) as platform:
        assert "denied" in (await platform.run("a", skill="s")).error


async def test_a_tools_own_cache_serves_loops_and_a_step_may_turn_it_off(project, model):
    for _ in range(2):
        model.call(("t_rate", {}))
    model.say("Done.")
    async with project.applied(one_skill("x: {tool: t.rate, cache: 0}")) as platform:
        await platform.run("a", "Go.")
        assert tool_results(model.requests[-1]) == ["1", "1"]
        assert (await platform.run("a", skill="s")).output == 2


async def test_a_models_answer_is_cached_but_not_its_failure(project, model):
    for reply in ("", "First.", "Second."):
        model.say(reply)
    async with project.applied(one_skill("x: {llm: Hi, cache: 1h}")) as platform:
        assert [(await platform.run("a", skill="s")).output for _ in range(3)] == [None, "First.", "First."]


async def test_a_cached_skill_is_not_reused_for_another_thread_or_attachment(project, model):
    for reply in "123":
        model.say(reply)
    inner = "{kind: Skill, name: inner, steps: {x: {llm: 'Sum up {{ run.thread }}.'}}}"
    async with project.applied(one_skill("x: {tool: skill.inner, cache: 1h}", others=inner)) as platform:
        outputs = [
            (await platform.run("a", skill="s", thread=thread, attachments=[project.write("f.txt", content)])).output
            for thread, content in ("aa", "ab", "ba", "aa")
        ]
    assert outputs == ["1", "2", "3", "1"]
