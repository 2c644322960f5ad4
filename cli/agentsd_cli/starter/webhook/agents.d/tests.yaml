# yaml-language-server: $schema=../schema/manifest.json
#
# `platform test` runs these offline, on throwaway state.
kind: Test
name: keeps-the-senders-topic
trigger: message
event: {body: {text: It crashes, topic: bug}}
expect:
  output: bug
  calls: [{tool: memory.set, with: {value: It crashes}}]
---
kind: Test
name: asks-the-model-for-a-missing-topic
trigger: message
event: {body: {text: I was charged twice}}
replies: [{when: charged twice, say: billing}] # this stands in for the model
expect: {output: billing}
