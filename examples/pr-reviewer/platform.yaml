# yaml-language-server: $schema=../../schema/platform.json
vars:
  repo: acme/widgets
  max_diff: 60000 # characters
