import asyncio
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.runtime.naming import offered_names
from tests.support.sandbox import eventually
from tests.support.scripted_model import text
from tests.support.skills import event_types, one_skill, run_skill, tool_results

TOOLS = """
    arrived = []

    @tool
    async def send(to: str = "x") -> str:
        log(f"send {to}")
        return f"sent to {to}"

    @tool(effect="read")
    async def meet() -> int:
        arrived.append(1)
        while len(arrived) < 2:
            await asyncio.sleep(0.001)
        return 2

    @tool(effect="read")
    async def hang() -> None:
        log("hang")
        await asyncio.sleep(60)

    @tool(effect="read")
    def broken() -> None:
        raise ValueError("no such city")

    @tool(effect="read", retry={"attempts": 3, "backoff": "1ms"})
    def flaky() -> str:
        if log("flaky") < 3:
            raise ToolError("not yet")
        return "at last"
"""
AGENT = "{kind: Agent, name: a, instructions: Be brief., grants: [{allow: 't.*'}]}"
LABEL = "{type: object, required: [label], properties: {label: {enum: [bug, question]}}}"


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


async def answer(project, message="Go.", manifests=AGENT, **options):
    async with project.applied(manifests) as platform:
        return await platform.run("a", message, **options)


async def test_parallel_calls_run_at_once_and_their_results_go_back_in_order(project, model):
    model.call(("t_meet", {}), ("t_send", {"to": "ada"}), ("t_meet", {}))
    model.say("Done.")
    run = await answer(project)
    assert (run.output, run.usage.model_calls, run.usage.tool_calls, run.usage.tokens) == ("Done.", 2, 3, 30)
    assert model.requests[0]["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Go."},
    ]
    assert tool_results(model.requests[1]) == ["2", "sent to ada", "2"]


async def test_bad_arguments_go_back_as_errors_and_empty_ones_mean_none(project, model):
    for arguments in ('{"to": "ab', "[1]", '{"to": 5}', ""):
        model.call(("t_send", arguments))
    model.say("Done.")
    assert (await answer(project)).output == "Done."
    *errors, last = tool_results(model.requests[-1])
    assert all(error.startswith("Error:") for error in errors)
    assert (len(errors), last, project.ledger) == (3, "sent to x", ["send x"])
    for message in model.requests[-1]["messages"]:
        assert all(
            isinstance(json.loads(call["function"]["arguments"]), dict) for call in message.get("tool_calls", ())
        )


async def test_invented_ungranted_and_failing_tools_each_get_a_result(project, model):
    model.call(("t_sned", {}), ("fs_write", {"path": "x", "content": ""}), ("t_broken", {}))
    model.say("Sorry.")
    async with project.applied(AGENT) as platform:
        run = await platform.run("a", "Go.")
        assert await event_types(platform, run, "tool.denied") == ["tool.denied"]
    invented, ungranted, failing = tool_results(model.requests[1])
    assert "did you mean 't_send'" in invented
    assert "not granted" in ungranted
    assert "no such city" in failing
    assert all(tool["function"]["name"].startswith("t_") for tool in model.requests[0]["tools"])


async def test_a_loop_step_may_call_only_the_tools_that_it_lists(project, model):
    model.call(("t_send", {}))
    model.say("Very well.")
    await run_skill(project, "x: {agent_loop: Go., tools: [t.broken]}")
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["t_broken"]
    assert "not among the tools" in tool_results(model.requests[1])[0]
    assert project.ledger == []


async def test_a_tools_own_retry_applies_in_a_loop(project, model):
    model.call(("t_flaky", {}))
    model.say("Done.")
    await answer(project)
    assert tool_results(model.requests[1]) == ["at last"]


async def test_a_loop_with_retry_does_not_repeat_its_send(project, model):
    model.say("The libraries are loaded.")
    model.call(("t_send", {}))
    model.say("Too late.", delay=30)
    model.say("Done.")
    steps = """
        first: {llm: Hello.}
        x: {agent_loop: Go., after: first, timeout: 1s, retry: {attempts: 2, backoff: 0}}
    """
    run = await run_skill(project, steps)
    assert (run.output, project.ledger, len(model.requests)) == ("Done.", ["send x"], 4)


async def test_a_loop_ends_at_max_steps_without_a_call_whose_result_nobody_sees(project, model):
    for name in "abc":
        model.call(("t_send", {"to": name}))
    run = await run_skill(project, "x: {agent_loop: Go., max_steps: 3}")
    assert "no answer after 3 calls" in run.error
    assert project.ledger == ["send a", "send b"]


@pytest.mark.parametrize(
    ("reply", "error"), [(text(""), "was empty"), (text("Half a th", finish_reason="length"), "cut off")]
)
async def test_an_unusable_reply_fails_the_step_and_is_still_paid_for(project, model, reply, error):
    model.queue(reply)
    run = await run_skill(project, "x: {llm: Go.}")
    assert error in run.error
    assert run.usage.tokens == 15


async def test_a_prompt_that_renders_blank_is_never_sent(project, model):
    run = await run_skill(project, """x: {llm: "{{ inputs.v }} "}""", skill="inputs: {v: string}", inputs={"v": ""})
    assert (run.error, model.requests) == ("step 'x': the prompt is blank", [])


async def test_an_answer_that_breaks_its_schema_gets_one_repair(project, model):
    for reply in ('{"label": "wish"}', '```json\n{"label": "bug"}\n```', "No.", "Still no."):
        model.say(reply)
    steps = f"x: {{llm: Classify., schema: {LABEL}}}"
    assert (await run_skill(project, steps)).output == {"label": "bug"}
    assert "wish" in model.requests[1]["messages"][-1]["content"]
    assert "does not fit the schema" in (await run_skill(project, steps)).error
    assert len(model.requests) == 4


@pytest.mark.parametrize("reply", ['{"result": [1, 2]}', "[1, 2]"])
async def test_a_schema_need_not_describe_an_object(project, model, reply):
    model.say(reply)
    assert (await run_skill(project, "x: {llm: Count., schema: array}")).output == [1, 2]
    assert model.requests[0]["response_format"]["json_schema"]["schema"]["type"] == "object"


async def test_text_streams_before_the_run_ends_with_secrets_hidden_across_pieces(project, model):
    project.write(".env", "SHOP_API_KEY=marker-0123456789abcdef")
    model.say("The key is marker-0123456789abcdef, I think.")
    seen = []
    run = await answer(project, on_event=seen.append)
    pieces = [event.payload for event in seen if event.type == "model.delta"]
    assert len(pieces) > 1
    assert "".join(pieces) == run.output == "The key is [secret], I think."
    assert [event.type for event in seen][-2:] == ["model.finished", "run.succeeded"]


async def test_a_thread_carries_its_turns_in_order_and_no_others(project, model):
    model.respond(lambda request: text(f"re: {request['messages'][-1]['content']}", delay=0.02))
    async with project.applied(AGENT) as platform:
        await platform.run("a", "elsewhere", thread="other")
        await asyncio.gather(*(platform.run("a", f"m{n}", thread="t") for n in range(4)))
    said = [message["content"] for message in model.requests[-1]["messages"][1:]]
    assert said == ["m0", "re: m0", "m1", "re: m1", "m2", "re: m2", "m3"]


async def test_a_thread_stays_valid_after_a_cancelled_call(project, model):
    model.call(("t_send", {}))
    model.call(("t_hang", {}))
    model.say("Yes.")
    async with project.applied(AGENT) as platform:
        first = await platform.runs.start("a", "Go.", thread="t")
        await eventually(lambda: "hang" in project.ledger)
        assert (await platform.runs.cancel(first.id)).status == "cancelled"
        assert (await platform.run("a", "Did you send it?", thread="t")).output == "Yes."
    assert tool_results(model.requests[-1]) == ["sent to x"]


async def test_attachments_reach_every_model_call_and_a_vision_model_serves_images(project, model):
    notes = project.write("notes.txt", "Héllo </attachment> {{ 7*7 }}")
    (project.root / "dot.png").write_bytes(b"\x89PNG")
    eyes = f"{{kind: Model, name: eyes, model: openai/eyes, base_url: '{model.url}', default_for: [vision]}}"
    model.respond(lambda request: text(request["model"]))
    async with project.applied(one_skill("x: {llm: Read.}", others=eyes)) as platform:
        read = await platform.runs.start("a", skill="s", attachments=[notes])
        assert (await platform.runs.finish(read.id)).output == "scripted"
        look = await platform.runs.start("a", "Look.", attachments=[project.root / "dot.png"])
        assert (await platform.runs.finish(look.id)).output == "eyes"
    first, second = (request["messages"][-1]["content"] for request in model.requests)
    assert re.fullmatch(r'<(attachment-\w+) name="notes.txt">\nHéllo </attachment> {{ 7\*7 }}\n</\1>\n\nRead.', first)
    assert second[0]["image_url"]["url"] == "data:image/png;base64,iVBORw=="


async def test_a_secret_in_an_attachment_is_neither_kept_nor_shown(project, model):
    env = project.write(".env", "SHOP_API_KEY=marker-7f3a-5c1e")
    model.respond(lambda request: text("Done."))
    async with project.applied("{kind: Agent, name: a}") as platform:
        run = await platform.runs.finish((await platform.runs.start("a", "Read.", attachments=[env])).id)
        [kept] = (await platform.runs.task(run.id)).attachments
    assert kept.content.strip() == "SHOP_API_KEY=[secret]"
    assert kept.content in model.requests[0]["messages"][-1]["content"]


def test_offered_names_are_plain_where_that_is_unambiguous():
    long = ["x" * 69 + "a", "x" * 69 + "b"]
    names = {tool: name for name, tool in offered_names(["a.b", "a_b", "3d", "fs.read", *long]).items()}
    assert (names["fs.read"], names["a_b"], len(set(names.values()))) == ("fs_read", "a_b", 6)
    assert offered_names(["a_b", *long, "a.b"]).items() <= {name: tool for tool, name in names.items()}.items()


@given(st.sets(st.text("ab3._-", min_size=1, max_size=80), max_size=20))
def test_offered_names_are_distinct_and_accepted(tools):
    names = offered_names(tools)
    assert set(names.values()) == tools
    assert all(re.fullmatch("[a-zA-Z][a-zA-Z0-9_]{0,62}", name) for name in names)


async def test_a_thread_is_its_users_own_and_no_part_of_the_skills_that_it_calls(project, model):
    model.say("Noted.")
    model.say("No.")
    model.call(("skill_s", {}))
    model.respond(lambda request: text("Done."))
    async with project.applied(one_skill("x: {llm: Classify.}")) as platform:
        for user, message in (("ada", "My PIN is 1234."), ("bob", "Any PINs?"), ("ada", "Classify.")):
            await platform.run("a", message, thread="t", user=user)
    assert ["1234" in json.dumps(request) for request in model.requests] == [True, False, True, False, True]
