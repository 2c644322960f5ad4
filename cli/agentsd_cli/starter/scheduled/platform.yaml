# yaml-language-server: $schema=schema/platform.json
vars:
  timezone: UTC # such as Europe/Berlin
