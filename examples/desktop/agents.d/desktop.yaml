# yaml-language-server: $schema=../../../schema/manifest.json
kind: Toolset
name: desktop
description: Files and applications on a person's computer. Its code is in harness/.
remote: {}
timeout: 30s
---
kind: Agent
name: helper
instructions: Find the user's files, and open applications for them.
grants:
  - allow: [desktop.search, desktop.applications]
  - allow: desktop.open_application
    approval: required
