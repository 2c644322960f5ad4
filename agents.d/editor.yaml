# yaml-language-server: $schema=../schema/manifest.json
#
# With a provider's key:    platform run editor --skill proofread --input page=docs/server.md
#                           platform chat editor       (it asks before each edit)
kind: Agent
name: editor
description: Proofreads pages, and corrects the manual with your approval.
workspace: .
instructions: |
  You edit the documentation of {{ vars.product }}, for experienced programmers who are new to it.
  Correct mistakes and unclear sentences. Leave facts, code and commands as they are.
skills: [proofread]
budget: {tokens: 200000, steps: 40}
grants:
  - read-pages
  - allow: fs.edit
    where: {path: "docs/**/*.md"}
    approval: required
