# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: researcher
description: Researches a question, and files the report.
workspace: reports
skills: [brief, research]
budget: {usd: 1, time: 15m}
daily_budget: {usd: 5}
grants:
  - research # it comes with agentsd: searches, and reads public pages
  - allow: fs.write
    where: {path: "*.md"}
---
kind: Trigger
name: weekly
cron: "0 7 * * 1"
agent: researcher
skill: brief
with: {question: "{{ vars.question }}"}
