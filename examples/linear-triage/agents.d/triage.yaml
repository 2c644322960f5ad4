# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: triage
description: Gives each new Linear issue a label and a priority.
skills: [triage-issue]
budget: {usd: 0.05, steps: 20}
daily_budget: {usd: 5}
grants:
  - allow: linear.get_issue
    where: {issue: "{{ vars.team }}-*"}
  - allow: linear.update_issue
    where: {issue: "{{ vars.team }}-*", add_label_ids: "{{ vars.labels | values }}"}
---
kind: Trigger
name: linear
webhook:
  verify: hmac
  secret: LINEAR_WEBHOOK_SECRET
  header: Linear-Signature
  id_header: Linear-Delivery
when: >-
  {{ event.body.type == 'Issue' and event.body.action == 'create'
  and event.body.data.identifier.startswith(vars.team ~ '-') }}
agent: triage
skill: triage-issue
with: {issue: "{{ event.body.data.identifier }}"}
