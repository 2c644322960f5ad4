# yaml-language-server: $schema=../schema/manifest.json
#
# `platform test` runs these offline: Slack is stood in for.
kind: Test
name: sends-a-notice-though-slack-fails-once
trigger: notice
event: {data: {id: deploy-1, text: Deployed.}}
stubs:
  - {tool: slack.send_message, error: service_unavailable}
  - {tool: slack.send_message, with: {text: Deployed.}, result: {ts: "1"}}
expect: {output: sent}
---
kind: Test
name: does-not-repeat-itself
trigger: notice
event: {data: {id: deploy-1, text: Deployed.}}
memory: {deploy-1: an earlier run}
expect: {output: a repeat, calls: [shared.set_if_absent]}
