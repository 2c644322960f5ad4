# yaml-language-server: $schema=../schema/manifest.json
kind: Skill
name: notify
description: Send a notice, unless one with its id was taken in the last week.
inputs:
  id: {type: [string, integer]}
  text: string
steps:
  first:
    tool: shared.set_if_absent
    with: {space: self, key: "{{ inputs.id }}", value: "{{ run.id }}", ttl: 7d}
  send:
    when: "{{ steps.first }}"
    tool: slack.send_message
    with: {channel: "{{ vars.channel }}", text: "{{ inputs.text }}"}
    retry: {attempts: 10, backoff: 5s} # after that the run fails, and `platform resume` sends it
output: "{{ 'sent' if steps.first else 'a repeat' }}"
