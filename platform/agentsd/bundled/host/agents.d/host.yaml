# It runs as @host, a name that no project can have, with the project's Models.
kind: Agent
name: host
description: Drafts agents, skills, triggers and tests for a person to accept.
instructions: {file: prompts/host.md}
skills: [code, files, research]
budget: {usd: 2, tokens: 2000000, steps: 500, time: 30m}
daily_budget: {usd: 25}
max_steps: 40
grants:
  - allow: host.*
  # These two are its only ways out of this machine, and it reads text that it cannot trust.
  - allow: skill.research
    approval: required
  - allow: agent.*
    where: {background: "false"}
    approval: required
  - deny: agent.spawn
  # Its skills' steps use these. Its model is not offered them.
  - research
  - scratch
---
kind: Grant
name: scratch
description: Programs with no network, and files, in the host's private folder.
rules:
  - allow: [code.execute, fs.list, fs.read, fs.write]
