# yaml-language-server: $schema=schema/platform.json
vars:
  product: agentsd
