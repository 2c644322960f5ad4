# yaml-language-server: $schema=../../../schema/manifest.json
kind: Test
name: labels-a-new-issue
trigger: new-issue
event:
  headers: {x-github-event: issues}
  body:
    action: opened
    repository: {full_name: acme/widgets}
    issue: {number: 7, title: It crashes, body: null}
replies: [{when: It crashes, say: {label: bug}}]
tools: {github.add_labels: {labels: [bug]}}
expect:
  output: bug
  calls: [{tool: github.add_labels, with: {number: 7, labels: [bug]}}]
---
kind: Test
name: ignores-a-closed-issue
trigger: new-issue
event: {headers: {x-github-event: issues}, body: {action: closed}}
expect: {status: skipped}
---
kind: Test
name: cannot-label-another-repository
agent: triage
skill: label-issue
inputs: {repo: other/widgets, number: 7, title: It crashes}
replies: [{say: {label: bug}}]
expect: {error: is denied, denied: [github.add_labels]}
