# yaml-language-server: $schema=../../../schema/manifest.json
#
# The browser is stood in for, so these start none.
kind: Test
name: waits-for-a-person-to-log-in
agent: reader
skill: read-page
inputs: {url: "https://github.com/notifications"}
tools: {browser.browser_navigate: Opened., human.ask: done}
stubs:
  - {tool: browser.browser_snapshot, result: Username Password}
  - {tool: browser.browser_snapshot, result: All caught up}
expect:
  output: All caught up
  check: "{{ calls | selectattr('tool', 'eq', 'human.ask') | length == 1 }}"
---
kind: Test
name: cannot-open-another-site
agent: reader
skill: read-page
inputs: {url: "https://example.com/"}
expect: {error: is denied, denied: [browser.browser_navigate]}
