# yaml-language-server: $schema=../schema/manifest.json
#
# Its skill needs no model:    platform run assistant --skill greet --input name=Ada
# With a provider's key, such as OPENAI_API_KEY, in the environment or in .env:
#                              platform chat assistant
kind: Agent
name: assistant
description: A helpful assistant that remembers what it is told.
instructions: |
  Answer briefly.
  Save what you are asked to remember, and look there before you say that you do not know.
skills: [greet]
grants:
  - allow: memory.*
