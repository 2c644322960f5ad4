# yaml-language-server: $schema=../../schema/platform.json
vars:
  question: What is new in sodium-ion batteries?
