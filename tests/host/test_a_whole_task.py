"""A task done as the host's instructions and guides say."""

import json
from datetime import UTC

from tests.support.authoring import draft, results

LABELLER = """
kind: Agent
name: labeller
skills: [label-issues]
grants:
  - {allow: [github.list_issues, github.get_issue], where: {repo: acme/shop}}
  - {allow: github.add_labels, where: {repo: acme/shop, labels: [bug, question]}}
---
kind: Skill
name: label-issues
steps:
  open: {tool: github.list_issues, with: {repo: acme/shop}}
  issues:
    each: "{{ steps.open.items | rejectattr('labels') }}"
    tool: github.get_issue
    with: {repo: acme/shop, number: "{{ item.number }}"}
  judge:
    each: "{{ steps.issues }}"
    llm: "Label this issue: {{ item.body }}"
    schema: {type: object, required: [label], properties: {label: {enum: [bug, question, none]}}}
  label:
    each: "{{ {'issue': steps.issues, 'verdict': steps.judge} | zip }}"
    when: "{{ item.verdict.label != 'none' }}"
    tool: github.add_labels
    with: {repo: acme/shop, number: "{{ item.issue.number }}", labels: ["{{ item.verdict.label }}"]}
---
{kind: Trigger, name: morning, cron: "0 9 * * *", agent: labeller, skill: label-issues}
---
kind: Test
name: labels
trigger: morning
replies:
  - {when: Thanks, say: {label: none}}
  - {when: crashes, say: {label: bug}}
tools:
  github.list_issues: {items: [{number: 1, labels: []}, {number: 2, labels: []}, {number: 3, labels: [bug]}]}
  github.add_labels: {labels: [bug]}
stubs:
  - {tool: github.get_issue, with: {number: 1}, result: {number: 1, body: It crashes}}
  - {tool: github.get_issue, with: {number: 2}, result: {number: 2, body: Thanks}}
expect:
  calls: [github.list_issues, github.get_issue, github.get_issue, {tool: github.add_labels, with: {number: 1}}]
"""


async def test_an_agent_that_labels_issues_every_morning(project, model):
    for call in (("host_test", {}), draft({"agents.d/labeller.yaml": LABELLER}), ("host_test", {})):
        model.call(call)
    model.say("Drafted.")
    async with project.open() as platform:
        chat = await platform.host.chat("make an agent that labels the issues of acme/shop every morning")
    untested, drafted, tested = results(model)
    assert "has no Tests" in untested and json.loads(tested) == {"labels": "passed"}
    assert "project: Toolset github: GITHUB_TOKEN is sent to https://api.github.com" in json.loads(drafted)["widens"]
    assert f"Today is {chat.run.created_at.astimezone(UTC):%Y-%m-%d}" in json.dumps(model.requests[0]["messages"][0])
