# yaml-language-server: $schema=../schema/manifest.json
#
# Set SLACK_BOT_TOKEN in the environment or in .env, and invite the bot to the channel.
kind: Agent
name: notifier
description: Tells Slack of each notice once.
skills: [notify]
budget: {steps: 100}
grants:
  - allow: shared.set_if_absent # unlike memory.*, it is one space for all users
    where: {space: self}
  - allow: slack.send_message
    where: {channel: "{{ vars.channel }}"}
---
kind: Trigger
name: notice # from another agent's event.emit, or `platform emit notices JSON`
event: notices
agent: notifier
skill: notify
with: {id: "{{ event.data.id }}", text: "{{ event.data.text }}"}
