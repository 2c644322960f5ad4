# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: desk
description: Answers tickets from the handbook, and hands refunds to billing.
instructions: You answer a shop's customers, briefly and kindly.
workspace: reports
skills: [answer-ticket, report]
budget: {usd: 0.20, steps: 30}
grants:
  - allow: [knowledge.search, agent.billing]
  - allow: [shared.increment, shared.get]  # `memory.*` would count for each customer apart
    where: {space: self}
  - allow: fs.write
    where: {path: "*.md"}
---
kind: Agent
name: billing
description: Refunds orders, once a person approves.
instructions: Refund the order that the customer names. If they name none, ask for its number.
grants:
  - allow: shop.refund
    approval: required
    limit: 50/day
---
kind: Knowledge
name: handbook
files: [handbook]
---
kind: Toolset
name: shop
python: tools/shop.py
---
kind: Trigger
name: ticket
webhook: {verify: bearer, secret: DESK_SECRET}
agent: desk
skill: answer-ticket
user: "{{ event.body.email }}"
with: {text: "{{ event.body.text }}"}
---
kind: Trigger
name: nightly
cron: "0 2 * * *"
agent: desk
skill: report
with: {day: "{{ event.scheduled_at | shift('-1d') | date }}"}
