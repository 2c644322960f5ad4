# yaml-language-server: $schema=../schema/manifest.json
#
# Needs no key and no network:    platform run digest --skill digest-folder --input folder=docs
kind: Agent
name: digest
description: Reports what is new, changed or gone among the Markdown pages of a folder.
workspace: .
skills: [digest-folder]
grants:
  - read-pages
  - allow: memory.get
  - allow: memory.set
---
kind: Grant
name: read-pages
description: See the names of files, and read only Markdown.
rules:
  - allow: fs.glob
  - allow: fs.read
    where: {path: "**/*.md"}
