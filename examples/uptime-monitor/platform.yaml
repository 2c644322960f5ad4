# yaml-language-server: $schema=../../schema/platform.json
vars:
  url: https://shop.example.com/health
  channel: "#alerts"
