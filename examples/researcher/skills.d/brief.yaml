# yaml-language-server: $schema=../../../schema/manifest.json
kind: Skill
name: brief
description: Research a question, and save the report if there is evidence.
inputs:
  question: string
steps:
  research:
    tool: skill.research
    with: {question: "{{ inputs.question }}"}
  save:
    description: The path holds nothing that a page or a model wrote.
    when: "{{ steps.research.claims }}"
    tool: fs.write
    with:
      path: "{{ run.started_at | date }}-{{ run.id }}.md"
      content: |
        # {{ inputs.question }}

        {{ steps.research.report }}
output: >-
  {{ 'reports/' ~ steps.save.path if steps.save else steps.research.report }}
