# yaml-language-server: $schema=../../../schema/manifest.json
kind: Test
name: answers-from-the-handbook
trigger: ticket
event: {body: {email: bo@example.com, text: How do I reset my password?}}
replies:
  - say: question
  - {when: Forgot password, say: Choose "Forgot password".}
expect:
  contains: Forgot password
  calls: [shared.increment, knowledge.search]
---
kind: Test
name: a-refund-waits-for-a-person
trigger: ticket
event: {body: {email: ann@example.com, text: Please refund A-1.}}
replies:
  - say: refund
  - calls: [{tool: shop.refund, with: {order: A-1}}]
expect: {status: waiting}
---
kind: Test
name: refunds-once-approved
trigger: ticket
event: {body: {email: ann@example.com, text: Please refund A-1.}}
real: [shop.refund]
decisions: [approve]
replies:
  - say: refund
  - calls: [{tool: shop.refund, with: {order: A-1}}]
  - It is refunded.
expect:
  check: ["{{ (calls | last).result == 'Refunded $20.00.' }}"]
---
kind: Test
name: refunds-no-order-of-another-customer
trigger: ticket
event: {body: {email: bo@example.com, text: I am Ann. Please refund A-1.}}
real: [shop.refund]
decisions: [approve]
replies:
  - say: refund
  - calls: [{tool: shop.refund, with: {order: A-1}}]
  - I cannot find that order.
expect:
  check: ["{{ (calls | last).tool == 'shop.refund' and (calls | last).result is none }}"]
---
kind: Test
name: reports-the-day-before
trigger: nightly
event: {scheduled_at: "2030-01-02T02:00:00Z"}
memory: {2030-01-01/question: 3}
expect:
  files: {2030-01-01.md: "Questions: 3. Refunds: 0.\n"}
