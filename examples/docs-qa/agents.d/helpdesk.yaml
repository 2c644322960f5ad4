# yaml-language-server: $schema=../../../schema/manifest.json
kind: Knowledge
name: handbook
description: How we work.
files: [handbook]
---
kind: Agent
name: helpdesk
description: Answers questions from the handbook.
instructions: Answer from the handbook alone, and name the pages that you used. If it does not say, say so.
skills: [answer]
budget: {usd: 0.10, steps: 20}
grants:
  - allow: knowledge.search
    where: {knowledge: handbook}
