"""Valid projects, written as people would write them."""

SETTINGS = """
vars:
  repo: acme/widgets
  model: openai/gpt-4o-mini
  feeds: [https://example.com/a.xml, https://example.com/b.xml]
  labels: [bug, feature, question]
  limits: {usd: 0.25, attempts: 4}
  pager: null
environments:
  prod:
    vars: {model: anthropic/claude-sonnet-4-5, pager: {url: "https://pager.example.com"}, region: eu}
defaults:
  budget: {usd: 2}
"""

TOOLS = {
    "tools/github.py": """
        from typing import Literal

        from pydantic import BaseModel

        from agentsd import tool

        class User(BaseModel):
            login: str

        class Issue(BaseModel):
            number: int
            title: str
            assignee: User | None = None
            children: list["Issue"] = []

        @tool(effect="idempotent")
        def add_labels(repo: str, number: int, labels: list[str]) -> dict:
            return {}

        @tool(effect="read")
        def issues(repo: str, state: Literal["open", "closed"] = "open", owner: User | None = None) -> list[Issue]:
            return []
    """,
    "tools/slack.py": """
        from agentsd import tool

        @tool
        async def send_message(channel: str, text: str, blocks: list[dict] | None = None) -> None: ...
    """,
}

TRIAGE = """
kind: Agent
name: triage
model: fast                      # a Model's name or any litellm id
instructions: You triage the issues of {{ vars.repo }}.
workspace: work
skills: [label-issue, stale]
budget: {usd: 0.50, tokens: 200000, steps: 200, time: 10m}
grants:
  - read-docs
  - allow: memory.*
  - allow: [github.add_labels, github.issues]
    where: {repo: acme/*}
  - allow: slack.send_message
    approval: required
    limit: 20/day
  - deny: memory.delete
---
kind: Grant
name: read-docs
rules:
  - allow: http.get
    where: {host: [docs.example.com, "*.example.org"]}
---
kind: Skill
name: label-issue
description: Classify an issue and label it.
inputs:
  number: integer
  title: string
  body: {type: [string, "null"], default: null}
steps:
  classify:
    llm: |
      Classify this issue: {{ inputs.title }}
      {{ inputs.body or "" }}
    schema:
      type: object
      required: [label]
      properties: {label: {enum: [bug, feature, question]}}
  label:
    tool: github.add_labels
    with: {repo: "{{ vars.repo }}", number: "{{ inputs.number }}", labels: ["{{ steps.classify.label }}"]}
    when: "{{ steps.classify.label != 'question' }}"
    retry: {attempts: 3, backoff: 2s}
output: "{{ steps.classify.label }}"
---
kind: Skill
name: stale
inputs:
  state: {enum: [open, closed], default: open}
steps:
  found:
    tool: github.issues
    with: {repo: "{{ vars.repo }}", state: "{{ inputs.state }}", owner: {login: "{{ run.user }}"}}
  nudge:
    each: "{{ steps.found }}"
    when: "{{ item.assignee and item.children[0].children | length == 0 }}"
    tool: slack.send_message
    with:
      channel: "@{{ item.assignee.login }}"
      text: "{{ item.title }}"
      blocks: [{text: "{{ item.number }}"}]
---
kind: Trigger
name: new-issue
webhook: {verify: github, secret: GITHUB_WEBHOOK_SECRET}
when: "{{ event.body.action == 'opened' and event.headers['x-github-event'] == 'issues' }}"
agent: triage
skill: label-issue
with:
  number: "{{ event.body.issue.number }}"
  title: "{{ event.body.issue.title }}"
  body: "{{ event.body.issue.body }}"
---
kind: Trigger
name: morning
cron: "0 9 * * 1-5"
timezone: Europe/Berlin
agent: triage
message: Summarise the issues of {{ event.scheduled_at | shift('-1d') | date }}.
---
kind: Model
name: fast
model: openai/gpt-4o-mini
base_url: http://127.0.0.1:8080/v1
secret: OPENAI_API_KEY
params: {temperature: 0, max_tokens: 500}
---
{kind: Toolset, name: github, python: tools/github.py, secrets: [GITHUB_TOKEN]}
---
{kind: Toolset, name: slack, python: tools/slack.py}
"""

DIGEST = """
kind: Agent
name: reader
description: Reads the feeds of {{ vars.repo }}.
model: "{{ vars.model }}"
budget: {usd: "{{ vars.limits.usd }}"}
instructions: |
  You work for {{ run.user or 'the team' }}{% if vars.region is defined %} in {{ vars.region }}{% endif %}.
skills: [digest]
grants:
  - allow: http.*
    where: {host: [example.com, pager.example.com]}
  - allow: [memory.get, memory.set]
    where: {key: "seen/*"}
  - allow: fs.write
    where: {path: "digests/**"}
---
kind: Skill
name: digest
description: Fills in each {{ placeholder }} of the digest.
steps:
  seen: {tool: memory.get, with: {key: seen/links, default: []}}
  pages:
    each: "{{ vars.feeds }}"
    concurrency: 4
    tool: http.get
    with: {url: "{{ item }}", query: {page: 1}, headers: {accept: "{{ 'text/xml' }}"}}
    retry: {attempts: "{{ vars.limits.attempts }}"}
    timeout: 30
    on_error: continue
  fresh:
    value: "{{ steps.pages | select | map(attribute='body') | reject('in', steps.seen) | list }}"
  summary:
    when: "{{ steps.fresh }}"
    llm: |
      {% set total = steps.fresh | length %}
      {% for page in steps.fresh %}{{ loop.index }}/{{ total }}: {{ page | truncate(500) }}
      {% endfor %}
      {% for failure in errors.pages %}{{ failure.item }}: {{ failure.message }}{% endfor %}
      Answer like {% raw %}{{ this }}{% endraw %}.
    schema:
      type: object
      properties:
        items: {type: array, items: {$ref: "#/$defs/entry"}}
        extra: {type: object}
      $defs:
        entry: {type: object, properties: {title: {type: string}, topic: {enum: "{{ vars.labels }}"}}}
  save:
    tool: fs.write
    with:
      path: digests/{{ run.started_at | date }}.md
      content: "{{ steps.summary.items[0].title.upper() }} {{ steps.summary.extra.anything }}"
  remember: {tool: memory.set, after: save, with: {key: seen/links, value: "{{ steps.seen + steps.fresh }}"}}
  page:
    when: "{{ vars.pager and errors.pages }}"
    tool: http.post
    with: {url: "{{ vars.pager.url }}", json: {failed: "{{ errors.pages | length }}"}}
output: {title: "{{ steps.summary.items[-1].title | default('') }}", all: "{{ steps }}"}
"""

TEAM = """
kind: Agent
name: editor
skills: [polish, countdown]
grants:
  - allow: [agent.*, human.ask, time.sleep, fs.read]
  - {deny: "fs.*", where: {path: "private/**"}}
---
kind: Agent
name: critic-2
model: openai/gpt-4o
grants: [{allow: agent.editor}]
---
kind: Skill
name: polish
inputs:
  text: string
  reviewers: {type: array, items: {type: object, properties: {name: {type: string}}}, default: []}
  options: object
steps:
  draft:
    llm: >-
      Improve this, in a {{ inputs.options.tone | default('plain') }} tone:
      {{ previous.text if previous else inputs.text }}
    schema: &graded {type: object, properties: {text: {type: string}, score: {type: number}}}
    repeat: {until: "{{ result.score >= 8 }}", max: 3}
  reviews:
    each: "{{ inputs.reviewers }}"
    tool: agent.critic-2
    with: {message: "As {{ item.name }}, review: {{ steps.draft.text }}", thread: "{{ run.thread }}"}
  check:
    agent_loop: Check the facts of {{ steps['draft'].text }} against {{ steps.reviews[0][:100] }}
    tools: [fs.read, "agent.*"]
    schema: *graded
  ask: {tool: human.ask, with: {question: "{{ steps.check.text }}", choices: [yes, no], expires: 1h}}
  pause: {tool: time.sleep, when: "{{ steps.ask == 'no' }}", with: {duration: "{{ steps.check.score }}"}}
  done:
    if_skipped: run
    value: {text: "{{ steps.check.text }}", paused: "{{ steps.pause is none }}"}
output: "{{ steps.done.text }}"
---
kind: Skill
name: countdown
inputs: {n: {type: integer, minimum: 0}}
steps:
  again: {tool: skill.countdown, when: "{{ inputs.n > 0 }}", with: {n: "{{ inputs.n - 1 }}"}}
---
kind: Trigger
name: leap
cron: 0 0 29 feb *
agent: editor
skill: countdown
with: {n: 3}
thread: leap-{{ event.scheduled_at }}
"""

SAMPLES = {
    "triage": TRIAGE,
    "digest": DIGEST,
    "team": TEAM,
    "smallest": "kind: Agent\nname: a\ninstructions: Be brief.\n",
}


def write_surroundings(project):
    project.write("platform.yaml", SETTINGS)
    for path, source in TOOLS.items():
        project.write(path, source)
