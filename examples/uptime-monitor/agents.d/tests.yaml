# yaml-language-server: $schema=../../../schema/manifest.json
kind: Test
name: a-blip-is-no-outage
trigger: each-minute
stubs:
  - {tool: http.get, error: Connection reset, times: 2}
  - {tool: http.get, result: {status: 200}}
expect: {output: up, calls: [http.get, http.get, http.get, memory.get]}
---
kind: Test
name: tells-of-an-outage
trigger: each-minute
stubs:
  - {tool: http.get, error: Status 503, times: 3}
  - {tool: slack.send_message, result: {ts: "1"}}
expect:
  memory: {state: down}
  check: "{{ calls[-1].with.text == vars.url ~ ' is down.' }}"
---
kind: Test
name: stays-quiet-while-it-lasts
trigger: each-minute
memory: {state: down}
stubs: [{tool: http.get, error: Status 503, times: 3}]
expect: {output: down}
---
kind: Test
name: tells-of-the-recovery
trigger: each-minute
memory: {state: down}
stubs:
  - {tool: http.get, result: {status: 200}}
  - {tool: slack.send_message, result: {ts: "1"}}
expect:
  memory: {state: up}
  check: "{{ calls[-1].with.text == vars.url ~ ' is up.' }}"
---
kind: Test
name: leaves-a-refused-alert-to-the-next-check
trigger: each-minute
stubs:
  - {tool: http.get, error: Status 503, times: 3}
  - {tool: slack.send_message, error: service_unavailable, times: 8}
expect:
  memory: {state: up}
---
kind: Test
name: does-not-repeat-an-alert-in-doubt
trigger: each-minute
stubs:
  - {tool: http.get, error: Status 503, times: 3}
  - {tool: slack.send_message, error: The connection was lost, unknown: true}
expect:
  status: waiting
  memory: {state: down}
