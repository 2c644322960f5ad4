"""From a commit to a signed delivery, a model's answers and a tool's effect, with a real server between."""

import pytest

from tests.support.github import SECRET, signed
from tests.support.scripted_model import ScriptedModel
from tests.support.small_model import MODEL_ID, small_model

MANIFESTS = """
    kind: Agent
    name: triage
    skills: [handle]
    grants: [{allow: t.get_weather}]
    ---
    kind: Skill
    name: handle
    inputs: {title: string, body: string}
    steps:
      classify:
        llm: "Is this a bug or a question? {{ inputs.title }}"
        schema:
          type: object
          required: [label]
          properties: {label: {enum: [bug, question]}}
          additionalProperties: false
      answer:
        after: [classify]
        agent_loop: "{{ inputs.body }}"
        tools: [t.get_weather]
        max_steps: 4
    output: {label: "{{ steps.classify.label }}", answer: "{{ steps.answer }}"}
    ---
    kind: Trigger
    name: new-issue
    webhook: {verify: github, secret: HOOK_SECRET}
    when: "{{ event.body.action == 'opened' }}"
    agent: triage
    skill: handle
    with: {title: "{{ event.body.issue.title }}", body: "{{ event.body.issue.body }}"}
"""
TOOLS = '''
    @tool(effect="read")
    def get_weather(city: str) -> str:
        """The weather in a city."""
        log(city)
        return f"It is sunny in {city}."
'''
DELIVERY = {"action": "opened", "issue": {"title": "Weather", "body": "What is the weather in Paris?"}}


def deliver(project, model_id, url):
    """Commit, apply, serve and deliver. Gives the run's output, after checking all that no model decides."""
    project.manifests(MANIFESTS)
    project.tools(TOOLS)
    project.write(
        "agents.d/model.yaml",
        f"""
        kind: Model
        name: default
        model: {model_id}
        base_url: {url}
        params: {{temperature: 0, seed: 1, max_tokens: 200}}
        """,
    )
    project.cli("tools", "lock")
    commit = project.commit()
    project.cli("apply", "--yes")
    assert project.git("status", "--porcelain") == ""
    assert commit in project.cli("history", "--json").stdout

    server = project.serve(env={"HOOK_SECRET": SECRET})
    assert server.anonymous.post("/hooks/new-issue", **signed(DELIVERY, secret="wrong")).status_code == 401
    run = server.ended(server.anonymous.post("/hooks/new-issue", **signed(DELIVERY)).json()["run"])
    assert server.stop() == 0

    assert (run["status"], run["trigger"]) == ("succeeded", "new-issue"), run["error"]
    assert project.ledger == ["Paris"]
    assert run["usage"]["model_calls"] == 3
    assert run["usage"]["output_tokens"] > 0
    return run["output"]


def test_a_delivery_is_answered_by_a_real_model(project):
    with small_model() as url:
        output = deliver(project, MODEL_ID, url)
    assert output["label"] in ("bug", "question")
    assert output["answer"].strip()


@pytest.mark.parametrize("model_id", ["openai/scripted", "hosted_vllm/scripted"], ids=["sdk", "litellm"])
def test_a_delivery_is_answered_through_either_route(project, model_id):
    with ScriptedModel() as model:
        model.say('{"label": "question"}')
        model.call(("t_get_weather", {"city": "Paris"}))
        model.say("Sunny.")
        assert deliver(project, model_id, model.url) == {"label": "question", "answer": "Sunny."}
    assert [tool["function"]["name"] for tool in model.requests[1]["tools"]] == ["t_get_weather"]
    assert model.requests[2]["messages"][-1]["content"] == "It is sunny in Paris."
