# yaml-language-server: $schema=../schema/manifest.json
kind: Skill
name: digest-folder
description: Summarise the Markdown pages of a folder. The next time, tell only what is new, changed or gone.
inputs:
  folder: {type: string, default: docs}
steps:
  found:
    tool: fs.glob
    with: {path: "{{ inputs.folder }}", pattern: "**/*.md"}
  paths:
    value: "{{ steps.found | selectattr('type', 'eq', 'file') | map(attribute='path') }}"
  texts:
    each: "{{ steps.paths }}"
    tool: fs.read
    with: {path: "{{ item }}"}
    on_error: continue
  reported:
    tool: memory.get
    with: {key: "reported/{{ inputs.folder.rstrip('/') }}", default: []}
  before:
    value: "{{ dict(steps.reported) }}"
  pages:
    description: Each page as a pair of its path and its text. A checkout changes a file's time, so text is compared.
    each: "{{ range(steps.paths | length) }}"
    value: ["{{ steps.paths[item] }}", "{{ steps.texts[item] or '' }}"]
  news:
    each: "{{ steps.pages }}"
    when: "{{ item[0] not in steps.before or steps.before[item[0]] != item[1] }}"
    value:
      path: "{{ item[0] }}"
      is_new: "{{ item[0] not in steps.before }}"
      words: "{{ item[1] | wordcount }}"
      words_before: "{{ steps.before[item[0]] | default('') | wordcount }}"
      opening: |-
        {%- set prose = namespace(first='') %}
        {%- for block in item[1].replace('\r', '').split('\n\n') | map('trim') %}
        {%- if not prose.first and block and not block.startswith(('#', '```', '|', '<', '---', '[!')) %}
        {%- set prose.first = block | split | join(' ') %}
        {%- endif %}
        {%- endfor %}
        {{- prose.first | truncate(110) }}
  report:
    value: |
      {%- set news = steps.news | select %}
      {%- set gone = steps.before | keys | reject('in', dict(steps.pages)) %}
      {%- set count = steps.paths | length %}
      {{- inputs.folder }}: {{ count }} page{{ 's' if count != 1 }}.
      {{- ' Nothing has changed since the last digest.' if count and not news and not gone }}
      {%- for page in news %}

      {% if page.is_new %}New: {{ page.path }} ({{ page.words }} word{{ 's' if page.words != 1 }})
      {%- else %}Changed: {{ page.path }} ({{ page.words_before }} word{{ 's' if page.words_before != 1 }}, now {{ page.words }})
      {%- endif %}
      {%- if page.opening %}
        {{ page.opening }}
      {%- endif %}
      {%- endfor %}
      {%- for path in gone %}

      Gone: {{ path }}
      {%- endfor %}
      {%- for error in errors.texts %}

      Not read: {{ error.message }}
      {%- endfor %}
  remember:
    after: [report]
    tool: memory.set
    with: {key: "reported/{{ inputs.folder.rstrip('/') }}", value: "{{ steps.pages }}"}
output: "{{ steps.report }}"
