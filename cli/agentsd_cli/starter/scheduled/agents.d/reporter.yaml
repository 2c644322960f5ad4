# yaml-language-server: $schema=../schema/manifest.json
kind: Agent
name: reporter
description: Reports each morning what is in the inbox folder.
workspace: work
skills: [report]
budget: {steps: 10}
grants:
  - allow: fs.glob
  - allow: fs.write
    where: {path: reports/*.md}
---
kind: Trigger
name: morning
cron: "0 9 * * 1-5"
timezone: "{{ vars.timezone }}"
agent: reporter
skill: report
with:
  day: "{{ event.scheduled_at | date('%Y-%m-%d', vars.timezone) }}"
