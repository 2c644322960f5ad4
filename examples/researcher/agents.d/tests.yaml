# yaml-language-server: $schema=../../../schema/manifest.json
kind: Test
name: files-the-report
agent: researcher
skill: brief
inputs: {question: How long is the bridge?}
run: {id: 0123456789abcdef01234567, started_at: "2030-01-07T07:00:00Z"}
stubs:
  - tool: skill.research
    with: {question: How long is the bridge?}
    result:
      report: It is [412 m](https://example.org/bridge) long.
      claims: [{text: The bridge is 412 m long., sources: ["https://example.org/bridge"]}]
expect:
  output: reports/2030-01-07-0123456789abcdef01234567.md
  files:
    2030-01-07-0123456789abcdef01234567.md: |
      # How long is the bridge?

      It is [412 m](https://example.org/bridge) long.
---
kind: Test
name: files-nothing-without-evidence
trigger: weekly
tools:
  skill.research: {report: No evidence was found., claims: []}
expect: {output: No evidence was found., calls: []}
