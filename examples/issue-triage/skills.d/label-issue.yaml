# yaml-language-server: $schema=../../../schema/manifest.json
kind: Skill
name: label-issue
description: Classify an issue and label it.
inputs:
  repo: string
  number: integer
  title: string
  body: {type: [string, "null"], default: null}
steps:
  classify:
    llm: |
      Is this issue a bug, a feature or a question?

      Title: {{ inputs.title }}
      {{ (inputs.body or "") | truncate(8000) }}
    schema:
      type: object
      required: [label]
      properties: {label: {enum: [bug, feature, question]}}
    retry: {attempts: 3, backoff: 2s}
  label:
    tool: github.add_labels
    with: {repo: "{{ inputs.repo }}", number: "{{ inputs.number }}", labels: ["{{ steps.classify.label }}"]}
output: "{{ steps.classify.label }}"
