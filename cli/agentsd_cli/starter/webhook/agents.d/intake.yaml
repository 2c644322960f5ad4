# yaml-language-server: $schema=../schema/manifest.json
kind: Agent
name: intake
description: Files each message that arrives under a topic.
skills: [file-message]
budget: {usd: 0.05, steps: 10}
daily_budget: {usd: 5}
grants:
  - allow: memory.set
    where: {key: messages/*}
---
kind: Trigger
name: message # served at POST /hooks/message
webhook: {verify: bearer, secret: WEBHOOK_SECRET} # or github, stripe, slack, standard, hmac
agent: intake
skill: file-message
with:
  text: "{{ event.body.text }}"
  topic: "{{ event.body.topic | default(none) }}"
