# yaml-language-server: $schema=../schema/manifest.json
#
# `platform test` runs this offline. `platform test --live` puts the same question to the real model.
kind: Test
name: answers-from-the-report
agent: researcher
message: How long is the Example Bridge?
replies:
  - {when: Example Bridge, calls: [{tool: skill.research, with: {question: How long is the Example Bridge?}}]}
  - It is [412 m](https://example.org/bridge) long.
stubs:
  - tool: skill.research
    result: {report: "The bridge is [412 m](https://example.org/bridge) long."}
expect:
  contains: ["412", "https://example.org/bridge"]
  denied: []
