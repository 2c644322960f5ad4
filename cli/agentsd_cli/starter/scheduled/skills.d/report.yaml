# yaml-language-server: $schema=../schema/manifest.json
kind: Skill
name: report
description: List the files in work/inbox, and save the list in work/reports.
inputs:
  day: string
steps:
  files:
    tool: fs.glob
    with: {pattern: inbox/*}
  save:
    tool: fs.write
    with:
      path: reports/{{ inputs.day }}.md
      content: |
        # {{ inputs.day }}: {{ steps.files | length }} in the inbox
        {%- for file in steps.files %}
        - {{ file.path }}
        {%- endfor %}
output: Wrote work/{{ steps.save.path }}
