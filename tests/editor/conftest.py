import pytest

AGENT = """\
kind: Agent
name: triager
model: openai/gpt-4o-mini
skills: [triage]
grants:
  - allow: [memory.*, human.ask, time.*]
"""
SKILL = """\
# Sorts each new ticket.
kind: Skill
name: triage
description: Sort a support ticket, and draft a reply.
inputs:
  ticket: string
  customer: string  # their account's id
steps:
  history:
    tool: memory.get
    with: {key: "customer/{{ inputs.customer }}"}

  # The model sees the ticket as data.
  classify:
    llm: |
      How urgent is this ticket?
      {{ inputs.ticket | tojson }}
    schema: boolean
    retry: {attempts: 3}

  draft:
    description: Write a first reply.
    agent_loop: >-
      Draft a reply to {{ inputs.ticket | tojson }},
      given {{ steps.history | tojson }}.
    tools: [memory.get]

  escalate:
    when: "{{ steps.classify }}"
    tool: human.ask
    with:
      question: "Send this? {{ steps.draft }}"  # a person decides

  remember:
    after: [classify]
    tool: memory.set
    with: {key: "customer/{{ inputs.customer }}", value: "{{ steps['draft'] }}"}
output: "{{ steps.draft }}"
"""


@pytest.fixture
def triage(project):
    """The file of a skill in a small project."""
    project.write("agents.d/triager.yaml", AGENT)
    project.write("skills.d/triage.yaml", SKILL)
    return project.root / "skills.d/triage.yaml"
