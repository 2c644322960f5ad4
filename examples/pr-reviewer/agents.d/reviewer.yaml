# yaml-language-server: $schema=../../../schema/manifest.json
kind: Agent
name: reviewer
description: Drafts a review of each pull request, and posts it once a person approves.
skills: [review]
budget: {usd: 0.50, steps: 20}
daily_budget: {usd: 10}
grants:
  - allow: github.get_diff
    where: {repo: "{{ vars.repo | lower }}"}
  - allow: github.review_pull_request
    where: {repo: "{{ vars.repo | lower }}"}
    approval: required
    expires: 3d
---
kind: Trigger
name: pull-request
webhook: {verify: github, secret: GITHUB_WEBHOOK_SECRET}
when: >-
  {{ event.headers['x-github-event'] == 'pull_request'
  and event.body.action in ['opened', 'reopened', 'synchronize', 'ready_for_review']
  and not event.body.pull_request.draft }}
overlap: replace # a push withdraws the draft for the commit before it
key: "{{ event.body.repository.full_name }}#{{ event.body.number }}"
agent: reviewer
skill: review
with:
  repo: "{{ event.body.repository.full_name }}"
  number: "{{ event.body.number }}"
  commit: "{{ event.body.pull_request.head.sha }}"
  title: "{{ event.body.pull_request.title }}"
