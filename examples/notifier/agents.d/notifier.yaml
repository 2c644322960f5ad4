# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: notifier
skills: [notify]
budget: {steps: 200}
grants:
  - allow: [memory.set_if_absent, discord_webhook.send_message]
  - {allow: slack.send_message, where: {channel: "{{ vars.channel }}"}}
  - {allow: email.send, where: {to: "{{ vars.email | lower }}"}}
---
kind: Trigger
name: notice
webhook: {verify: bearer, secret: NOTIFIER_SECRET}
agent: notifier
skill: notify
with: {id: "{{ event.body.id }}", text: "{{ event.body.text }}"}
---
kind: Skill
name: notify
inputs:
  id: {type: [string, integer]}
  text: {type: string, pattern: \S}
steps:
  first:
    tool: memory.set_if_absent
    with: {key: "notice/{{ inputs.id }}", value: "{{ run.id }}", ttl: 7d}
  slack:
    <<: &once
      when: "{{ steps.first }}"
      retry: {attempts: 12, backoff: 5s}
    tool: slack.send_message
    with: {channel: "{{ vars.channel }}", text: "{{ inputs.text }}"}
  discord:
    <<: *once
    tool: discord_webhook.send_message
    with: {content: "{{ inputs.text | truncate(2000) }}"}
  email:
    <<: *once
    tool: email.send
    with: {to: ["{{ vars.email }}"], subject: "{{ inputs.text | truncate(78) }}", text: "{{ inputs.text }}"}
output: "{{ 'sent' if steps.first else 'a repeat' }}"
