# yaml-language-server: $schema=schema/platform.json
vars:
  topics: [billing, bug, other]
