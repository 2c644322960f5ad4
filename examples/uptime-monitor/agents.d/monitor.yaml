# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: monitor
skills: [check]
budget: {steps: 20}
grants:
  - allow: [memory.get, memory.set]
  - {allow: http.get, where: {host: "{{ (vars.url | urlparts).host }}"}}
  - {allow: slack.send_message, where: {channel: "{{ vars.channel }}"}}
---
kind: Trigger
name: each-minute
every: 1m
agent: monitor
skill: check
---
kind: Skill
name: check
steps:
  probe:
    tool: http.get
    with: {url: "{{ vars.url }}"}
    timeout: 10s
    retry: {attempts: 3, backoff: 2s}
    on_error: continue
  now: {value: "{{ 'down' if errors.probe else 'up' }}"}
  before: {tool: memory.get, with: {key: state, default: up}}
  remember: # first, so that an alert in doubt is not sent again
    when: "{{ steps.now != steps.before }}"
    tool: memory.set
    with: {key: state, value: "{{ steps.now }}"}
  alert:
    when: "{{ steps.now != steps.before }}"
    after: remember
    tool: slack.send_message
    with: {channel: "{{ vars.channel }}", text: "{{ vars.url }} is {{ steps.now }}."}
    retry: {attempts: 8, backoff: 2s}
    on_error: continue
  undo: # so that the next check sends what Slack refused
    when: "{{ errors.alert }}"
    tool: memory.set
    with: {key: state, value: "{{ steps.before }}"}
output: "{{ steps.now }}"
