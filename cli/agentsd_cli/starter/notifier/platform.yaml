# yaml-language-server: $schema=schema/platform.json
vars:
  channel: "#alerts"
