# yaml-language-server: $schema=../schema/manifest.json
#
# `platform test` runs these offline, on throwaway state.
kind: Test
name: counts-visits
agent: assistant
skill: greet
inputs: {name: Ada}
memory: {visits/Ada: 2}
expect:
  contains: Ada! This is visit 3.
  memory: {visits/Ada: 3}
---
kind: Test
name: may-save-what-it-is-told
agent: assistant
message: Remember that my city is Oslo.
replies: # these stand in for the model
  - calls: [{tool: memory.set, with: {key: city, value: Oslo}}]
  - I will remember that.
expect:
  memory: {city: Oslo}
