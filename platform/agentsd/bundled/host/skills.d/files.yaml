kind: Skill
name: files
description: List, read or write notes and data in your scratch folder. This is not the project.
inputs:
  action: {enum: [list, read, write]}
  path: {type: string, default: ., description: Relative to the scratch folder.}
  content: {type: string, default: "", description: The text to write.}
steps:
  list:
    when: "{{ inputs.action == 'list' }}"
    tool: fs.list
    with: {path: "{{ inputs.path }}"}
  read:
    when: "{{ inputs.action == 'read' }}"
    tool: fs.read
    with: {path: "{{ inputs.path }}"}
  write:
    when: "{{ inputs.action == 'write' }}"
    tool: fs.write
    with: {path: "{{ inputs.path }}", content: "{{ inputs.content }}"}
output: "{{ {'list': steps.list, 'read': steps.read, 'write': steps.write}[inputs.action] }}"
