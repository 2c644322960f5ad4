# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: coder
description: Changes the code in work/src until the tests in work/tests pass.
instructions: You write small, plain Python. Change only what the task needs, and only under src/.
workspace: work
concurrency: 1 # its runs share the workspace
skills: [solve, attempt]
budget: {usd: 1, steps: 200, time: 20m}
grants:
  - allow: [fs.read, fs.glob, fs.grep]
  - allow: [fs.write, fs.edit]
    where: {path: src/**}
  - allow: shell.run
    where: {command: "{{ vars.test_command }}"}
  - deny: fs.write # this also binds the code that the tests run
    where: {path: tests/**}
