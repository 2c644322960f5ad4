# yaml-language-server: $schema=schema/platform.json
vars:
  greeting: Hello
