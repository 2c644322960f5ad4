# yaml-language-server: $schema=../../../schema/skill.json
kind: Skill
name: read-page
description: Read a page. If it asks for a login, wait for a person to log in first.
inputs:
  url: string
  login_text:
    type: string
    default: Password
    description: Text that only the login page shows.
steps:
  open:
    tool: browser.browser_navigate
    with: {url: "{{ inputs.url }}"}
  look:
    tool: browser.browser_snapshot
    after: [open]
  log_in:
    tool: human.ask
    when: "{{ inputs.login_text in steps.look }}"
    with:
      question: "{{ inputs.url }} asks for a login. Log in in the browser's window, then answer."
      choices: [done]
      expires: 1h
  reopen:
    tool: browser.browser_navigate
    when: "{{ steps.log_in == 'done' }}"
    with: {url: "{{ inputs.url }}"}
  read:
    tool: browser.browser_snapshot
    after: [look, reopen]
output: "{{ steps.read }}"
