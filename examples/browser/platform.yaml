# yaml-language-server: $schema=../../schema/platform.json
vars:
  host: github.com
