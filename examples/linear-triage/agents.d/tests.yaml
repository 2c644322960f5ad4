# yaml-language-server: $schema=../../../schema/manifest.json
kind: Test
name: triages-a-new-issue
trigger: linear
event: {body: {type: Issue, action: create, data: {identifier: ENG-7}}}
replies: [{when: Checkout is down, say: {label: bug, priority: 1}}]
tools:
  linear.get_issue: {title: Checkout is down, description: Nobody can pay., priority: No priority}
  linear.update_issue: {}
expect:
  output: {label: bug, priority: 1}
  calls: [linear.get_issue, {tool: linear.update_issue, with: {issue: ENG-7, priority: 1}}]
  check: "{{ calls[1].with.add_label_ids == [vars.labels.bug] }}"
---
kind: Test
name: leaves-a-prioritised-issue-alone
trigger: linear
event: {body: {type: Issue, action: create, data: {identifier: ENG-7}}}
tools:
  linear.get_issue: {title: Checkout is down, description: "", priority: Low}
expect: {output: null, calls: [linear.get_issue]}
---
kind: Test
name: ignores-updates-such-as-its-own
trigger: linear
event: {body: {type: Issue, action: update, data: {identifier: ENG-7}}}
expect: {status: skipped}
---
kind: Test
name: ignores-comments
trigger: linear
event: {body: {type: Comment, action: create, data: {body: Me too.}}}
expect: {status: skipped}
---
kind: Test
name: cannot-reach-another-team
agent: triage
skill: triage-issue
inputs: {issue: PAYROLL-1}
expect: {error: is denied, denied: [linear.get_issue]}
