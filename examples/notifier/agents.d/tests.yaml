# yaml-language-server: $schema=../../../schema/manifest.json
kind: Test
name: tells-every-channel
trigger: notice
event: {body: {id: disk-7, text: The disk is full.}}
tools: {slack.send_message: {}, discord_webhook.send_message: {}, email.send: {}}
expect:
  output: sent
  calls:
    - {tool: memory.set_if_absent, with: {key: notice/disk-7}}
    - {tool: slack.send_message, with: {text: The disk is full.}}
    - {tool: discord_webhook.send_message, with: {content: The disk is full.}}
    - {tool: email.send, with: {text: The disk is full.}}
---
kind: Test
name: does-not-repeat-itself
trigger: notice
event: {body: {id: disk-7, text: The disk is still full.}}
memory: {notice/disk-7: an earlier run}
expect: {output: a repeat, calls: [memory.set_if_absent]}
---
kind: Test
name: retries-only-the-channel-that-failed
trigger: notice
event: {body: {id: 7, text: The disk is full.}}
stubs: # each answers one call, so a second message would fail the test
  - {tool: slack.send_message}
  - {tool: email.send}
  - {tool: discord_webhook.send_message, error: Status 503, times: 3}
  - {tool: discord_webhook.send_message}
expect: {output: sent}
---
kind: Test
name: a-dead-channel-fails-the-run-and-holds-up-no-other
trigger: notice
event: {body: {id: 7, text: The disk is full.}}
stubs:
  - {tool: slack.send_message, error: channel_not_found, times: 12}
  - {tool: email.send}
  - {tool: discord_webhook.send_message}
expect: {error: channel_not_found}
---
kind: Test
name: a-message-in-doubt-waits-for-a-person
trigger: notice
event: {body: {id: 7, text: The disk is full.}}
stubs:
  - {tool: slack.send_message}
  - {tool: discord_webhook.send_message}
  - {tool: email.send, error: The server did not answer, unknown: true}
expect: {status: waiting}
