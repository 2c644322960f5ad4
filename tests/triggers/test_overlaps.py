import pytest

from agentsd.triggers import firing
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

TOOLS = """
    @tool(effect="read")
    async def work(name: str) -> str:
        log(f"start {name}")
        if name == "doubt":
            return name
        while name != "ask" and not (HERE / name).exists():
            await asyncio.sleep(0.01)
        log(f"end {name}")
        return name

    @tool
    def send() -> None:
        raise OutcomeUnknown("no answer")
"""


def manifests(overlap, source="webhook: {verify: none}"):
    return f"""
        {{kind: Agent, name: a, skills: [s], grants: [{{allow: [t.*, human.ask]}}]}}
        ---
        kind: Skill
        name: s
        inputs: {{name: string}}
        steps:
          work: {{tool: t.work, with: {{name: "{{{{ inputs.name }}}}"}}}}
          ask: {{tool: human.ask, with: {{question: "Go on?"}}, when: "{{{{ steps.work == 'ask' }}}}"}}
          send: {{tool: t.send, when: "{{{{ steps.work == 'doubt' }}}}"}}
        ---
        kind: Trigger
        name: hook
        {source}
        overlap: {overlap}
        key: "{{{{ event.body.key }}}}"
        agent: a
        skill: s
        with: {{name: "{{{{ event.body.name }}}}"}}
    """


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


async def send(api, name, key="k"):
    return (await api.post("/hooks/hook", json={"name": name, "key": key})).json()


async def status(platform, outcome):
    return (await platform.runs.finish(outcome["run"])).status


async def test_skip_drops_what_comes_while_a_run_with_its_key_works_or_waits(project):
    async with hosted(project, manifests("skip")) as (platform, api):
        first, second, other = await send(api, "x"), await send(api, "y"), await send(api, "ask", key="other")
        assert (second["cause"], first["run"] in second["reason"]) == ("overlap", True)
        assert await status(platform, other) == "waiting"
        project.write("x", "")
        assert await status(platform, first) == "succeeded"
        assert await status(platform, await send(api, "x")) == "succeeded"
    async with hosted(project) as (platform, api):
        assert (await send(api, "x", key="other"))["cause"] == "overlap"
        await platform.waits.decide(other["run"], "answer", text="yes")
        assert await status(platform, await send(api, "x", key="other")) == "succeeded"


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
async def test_a_write_in_doubt_holds_up_no_run_and_is_not_replaced(project, overlap):
    project.write("x", "")
    async with hosted(project, manifests(overlap)) as (platform, api):
        doubtful = await send(api, "doubt")
        assert await status(platform, doubtful) == "waiting"
        assert await status(platform, await send(api, "x")) == "succeeded"
    async with hosted(project) as (platform, api):
        assert await status(platform, await send(api, "x")) == "succeeded"
        assert (await platform.waits.resume(doubtful["run"], skip=True)).status == "succeeded"


async def test_queue_keeps_its_order_across_a_wait_a_cancellation_and_a_restart(project, monkeypatch):
    monkeypatch.setattr(firing, "MAX_IN_LINE", 4)
    for name in "xyz":
        project.write(name, "")
    async with hosted(project, manifests("queue")) as (platform, api):
        asking, *behind = [await send(api, name) for name in ("ask", "x", "y", "z")]
        refused = await api.post("/hooks/hook", json={"name": "x", "key": "k"})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert await status(platform, asking) == "waiting"
        await platform.runs.cancel(behind[1]["run"])
    async with hosted(project) as (platform, api):
        assert project.ledger == ["start ask", "end ask"]
        await platform.waits.decide(asking["run"], "answer", text="yes")
        assert [await status(platform, it) for it in behind] == ["succeeded", "cancelled", "succeeded"]
    assert project.ledger[2:] == ["start x", "end x", "start z", "end z"]


async def test_replace_cancels_a_run_that_works_or_waits_before_the_next_begins(project):
    async with hosted(project, manifests("replace")) as (platform, api):
        asking = await send(api, "ask")
        assert await status(platform, asking) == "waiting"
        working = await send(api, "x")
        await eventually(lambda: "start x" in project.ledger)
        burst = [await send(api, "y") for _ in range(5)]
        last = await send(api, "z")
        project.write("z", "")
        assert await status(platform, last) == "succeeded"
        assert {await status(platform, it) for it in (asking, working, *burst)} == {"cancelled"}
        assert working["run"] in (await platform.runs.get(asking["run"])).error
    assert [line for line in project.ledger if line.startswith("end")] == ["end ask", "end z"]


async def test_a_full_backlog_answers_429_stores_nothing_and_leaves_the_id_free(project):
    project.write("platform.yaml", "limits: {backlog: 2}")
    async with hosted(project, manifests("queue")) as (platform, api):
        working = [await send(api, "x", key) for key in "12"]
        again = {"json": {"name": "x", "key": "3"}, "headers": {"idempotency-key": "third"}}
        refusals = [
            await api.post("/hooks/hook", **again),
            await api.post("/api/v1/runs", json={"agent": "a", "skill": "s", "inputs": {"name": "x"}}),
        ]
        assert [(it.status_code, it.headers["retry-after"]) for it in refusals] == [(429, "1")] * 2
        assert len(await platform.triggers.deliveries()) == 2
        project.write("x", "")
        assert [await status(platform, it) for it in working] == ["succeeded"] * 2
        assert (await api.post("/hooks/hook", **again)).json()["status"] == "started"
