kind: Skill
name: code
description: Run Python in your scratch folder, with no network and no access to the project. Print what you want to see.
inputs:
  code: {type: string, minLength: 1, description: The program.}
steps:
  run:
    tool: code.execute
    with: {code: "{{ inputs.code }}"}
    on_unknown: fail
