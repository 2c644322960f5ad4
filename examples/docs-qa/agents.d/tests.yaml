# yaml-language-server: $schema=../../../schema/manifest.json
#
# The search is real, and goes by words alone.
kind: Test
name: answers-from-the-right-page
agent: helpdesk
skill: answer
inputs: {question: How many days of holiday do I have?}
replies:
  - when: 28 days of paid holiday
    say: {answer: You have 28 days a year., sources: [handbook/leave.md]}
expect:
  contains: {answer: "28", sources: [handbook/leave.md]}
---
kind: Test
name: drops-an-answer-with-an-invented-source
agent: helpdesk
skill: answer
inputs: {question: May I take my holiday on Mars?}
replies: [{say: {answer: Yes., sources: [handbook/mars.md]}}]
expect:
  output: {answer: The handbook does not say., sources: []}
---
kind: Test
name: asks-no-model-if-nothing-is-found
agent: helpdesk
skill: answer
inputs: {question: Zebras?}
expect:
  output: {answer: The handbook does not say., sources: []}
