# yaml-language-server: $schema=../schema/manifest.json
kind: Skill
name: greet
description: Greet someone, and count their visits.
inputs:
  name: {type: string, default: world}
steps:
  before:
    tool: memory.get
    with: {key: "visits/{{ inputs.name }}", default: 0}
  save:
    tool: memory.set
    with: {key: "visits/{{ inputs.name }}", value: "{{ steps.before + 1 }}"}
output: "{{ vars.greeting }}, {{ inputs.name }}! This is visit {{ steps.before + 1 }}."
