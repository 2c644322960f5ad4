# yaml-language-server: $schema=../schema/manifest.json
kind: Skill
name: proofread
description: List the mistakes and unclear sentences of a Markdown page. It changes nothing.
inputs:
  page: {type: string, description: The path of the page.}
steps:
  text:
    tool: fs.read
    with: {path: "{{ inputs.page }}"}
  review:
    llm: |
      Proofread this page. For each mistake or unclear sentence, quote it exactly and give a better wording.

      {{ steps.text }}
    schema:
      type: object
      required: [findings]
      properties:
        findings:
          type: array
          items:
            type: object
            required: [quote, better]
            properties: {quote: {type: string}, better: {type: string}}
    retry: {attempts: 2}
output: |
  {{ inputs.page }}: {{ steps.review.findings | length or "nothing" }} to correct.
  {%- for finding in steps.review.findings %}

  - {{ finding.quote }}
  + {{ finding.better }}
  {%- endfor %}
