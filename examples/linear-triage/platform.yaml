# yaml-language-server: $schema=../../schema/platform.json
vars:
  team: ENG
  labels: # by name, the ids of the labels to choose from
    bug: 00000000-0000-4000-8000-000000000001
    feature: 00000000-0000-4000-8000-000000000002
    question: 00000000-0000-4000-8000-000000000003
