# yaml-language-server: $schema=../../schema/platform.json
vars:
  repo: acme/widgets
