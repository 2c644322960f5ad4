import asyncio

import pytest

from tests.support.engines import all_ended, on_one_machine, staff
from tests.support.sandbox import eventually
from tests.support.scripted_model import text
from tests.support.skills import one_skill, run_skill

TOOLS = """
    @tool
    async def send(to: int = 0) -> None:
        log(to)

    @tool(effect="read")
    async def hang() -> None:
        await asyncio.sleep(60)
"""
SENDS = """x: {tool: t.send, each: "{{ range(30) }}", concurrency: 30, with: {to: "{{ item }}"}, on_error: continue}"""
ASKS = """x: {llm: Hi, each: "{{ range(30) }}", concurrency: 30}"""


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


@pytest.fixture
def wordy(project, model):
    """A priced model that writes 100 tokens, or as many as it is allowed."""
    priced = (
        f"{{kind: Model, name: default, model: openai/m, base_url: '{model.url}', price: {{input: 0, output: 1000}}}}"
    )
    project.write("agents.d/default-model.yaml", priced)

    def reply(request):
        written = min(100, request.get("max_tokens") or request.get("max_completion_tokens") or 100)
        usage = {"prompt_tokens": 1, "completion_tokens": written}
        return text("Words.", usage=usage, finish_reason="stop" if written == 100 else "length", delay=0.005)

    model.respond(reply)
    return model


async def test_steps_hold_under_fan_out_are_not_tolerated_and_can_be_raised(project):
    async with project.applied(one_skill(SENDS, agent="budget: {steps: 7}")) as platform:
        run = await platform.run("a", skill="s")
        assert ("budget of 7 steps" in run.error, len(project.ledger)) == (True, 7)
        assert (await platform.waits.resume(run.id)).status == "failed"
        assert (await platform.waits.resume(run.id, budget={"steps": 20})).status == "failed"
        assert len(project.ledger) == 20
        assert (await platform.waits.resume(run.id, budget={"steps": 30})).status == "succeeded"
    assert sorted(map(int, project.ledger)) == list(range(30))


@pytest.mark.parametrize("kind", ["budget", "daily_budget"])
@pytest.mark.parametrize("amount", ["usd: 0.55", "tokens: 560"])
async def test_money_and_tokens_are_never_overspent_under_fan_out(project, wordy, kind, amount):
    run = await run_skill(project, ASKS, agent=f"{kind}: {{{amount}}}")
    assert "no room left in its budget" in run.error
    assert 0.5 <= run.usage.usd <= 0.55 + 1e-9 if "usd" in amount else 500 <= run.usage.tokens <= 560


async def test_a_reply_cut_short_by_the_budget_is_asked_for_again_with_more(project, wordy):
    async with project.applied(one_skill("x: {llm: Hi}", agent="budget: {usd: 0.05}")) as platform:
        run = await platform.run("a", skill="s")
        assert "budget of $0.05" in run.error
        resumed = await platform.waits.resume(run.id, budget={"usd": 1})
    assert (resumed.output, resumed.usage.usd) == ("Words.", pytest.approx(0.15, abs=0.002))


async def test_calls_that_fit_together_run_together(project, model):
    model.respond(lambda request: text("Hi.", delay=30 if len(model.requests) < 30 else 0))
    async with project.applied(one_skill(ASKS)) as platform:
        run = await platform.runs.start("a", skill="s")
        await eventually(lambda: len(model.requests) == 30)
        await platform.runs.cancel(run.id)


async def test_the_time_budget_cuts_a_call_short(project):
    run = await run_skill(project, "x: {tool: t.hang, on_error: continue}", agent="budget: {time: 200ms}")
    assert "budget of 0.2s" in run.error


async def test_a_model_with_no_price_is_reported_and_not_counted_as_free(project, model, caplog):
    model.say("Hi.")
    run = await run_skill(project, "x: {llm: Hi}")
    assert (run.usage.unpriced_calls, "price" in caplog.text) == (1, True)


async def test_sub_agents_draw_on_their_callers_budget(project, wordy):
    steps = """x: {tool: agent.b, each: "{{ range(10) }}", with: {message: Hi}}"""
    run = await run_skill(project, steps, agent="budget: {usd: 0.3}", others="{kind: Agent, name: b}")
    assert "the agent 'a' has no room" in run.error
    assert run.usage.usd == pytest.approx(0.3, abs=0.002)


async def test_background_runs_draw_on_it_too(project, wordy):
    steps = """
        own: {llm: Hi}
        x: {tool: agent.b, each: "{{ range(10) }}", with: {message: Hi, background: true}, after: own}
    """
    async with project.applied(
        one_skill(steps, agent="budget: {usd: 0.45}", others="{kind: Agent, name: b}")
    ) as platform:
        await platform.run("a", skill="s")
        await all_ended(platform)
        runs = await platform.runs.list()
    assert sum(run.usage.usd for run in runs) == pytest.approx(0.45, abs=0.002)
    assert [run.status for run in runs].count("succeeded") == 4


def test_a_daily_budget_holds_across_processes_at_once_and_after_them(project):
    project.manifests(one_skill(SENDS, agent="daily_budget: {steps: 70}"))
    project.cli("apply", "--yes")
    staff(project, workers=3)
    for process in [project.spawn("run", "a", "--skill", "s") for _ in range(3)]:
        process.communicate()
    assert len(project.ledger) == 70
    assert "70 steps for today" in project.cli("run", "a", "--skill", "s", code=1).stderr
    assert len(project.ledger) == 70


@on_one_machine
async def test_an_idle_process_does_not_keep_a_daily_budget_from_another(project, wordy):
    async with project.applied(one_skill("x: {llm: Hi}", agent="daily_budget: {usd: 0.25}")) as first:
        assert (await first.run("a", skill="s")).status == "succeeded"
        async with project.open() as second:
            assert (await second.run("a", skill="s")).status == "succeeded"
        assert "$0.25 for today" in (await first.run("a", skill="s")).error


async def test_a_limit_holds_under_fan_out_across_restarts_and_when_its_number_changes(project):
    for most, total in ((5, 5), (5, 5), (8, 8)):
        run = await run_skill(project, SENDS, grants=f"[{{allow: t.send}}, {{allow: 't.*', limit: {most}/day}}]")
        assert (run.status, len(project.ledger)) == ("succeeded", total)


async def test_a_limit_frees_up_as_its_period_passes(project):
    steps, grants = "x: {tool: t.send, each: '{{ range(inputs.n) }}'}", "[{allow: t.send, limit: 1/second}]"
    async with project.applied(one_skill(steps, skill="inputs: {n: integer}", grants=grants)) as platform:
        assert "limit of 1 calls in 1s is used up" in (await platform.run("a", skill="s", inputs={"n": 5})).error
        await asyncio.sleep(1)
        assert (await platform.run("a", skill="s", inputs={"n": 1})).status == "succeeded"


async def test_a_call_that_a_budget_refuses_uses_up_no_limit(project):
    manifests = one_skill("x: {tool: t.send}", agent="budget: {steps: 0}", grants="[{allow: t.send, limit: 1/day}]")
    async with project.applied(manifests) as platform:
        run = await platform.run("a", skill="s")
        assert (run.fault, (await platform.waits.resume(run.id, budget={"steps": 1})).status) == ("budget", "succeeded")


async def test_a_call_that_times_out_waiting_for_room_is_never_sent(project, model):
    model.say("Loaded.")
    model.say("Slow.", delay=2.5)
    steps = """
        first: {llm: Hi}
        slow: {llm: Hi, after: first}
        pause: {tool: time.sleep, with: {duration: 100ms}, after: first}
        hurried: {llm: Hi, timeout: 100ms, after: pause}
    """
    run = await run_skill(project, steps, agent="budget: {tokens: 500}")
    assert (run.error, len(model.requests)) == ("step 'hurried': timed out after 0.1s", 2)
