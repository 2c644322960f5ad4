# yaml-language-server: $schema=../schema/manifest.json
#
# With a provider's key, such as OPENAI_API_KEY, in the environment or in .env:    platform chat guide
kind: Agent
name: guide
description: Answers questions from the manual.
workspace: docs
instructions: |
  You answer questions about {{ vars.product }}. Its manual is in your workspace.
  Search it and read the pages that matter before you answer, and name the pages that you used.
  If the manual does not say, say so.
budget: {tokens: 200000, steps: 40}
grants:
  - allow: fs.glob
  - allow: fs.grep
  - allow: fs.read
