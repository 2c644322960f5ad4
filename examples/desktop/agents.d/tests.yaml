# yaml-language-server: $schema=../../../schema/manifest.json
#
# The desktop is stood in for, so these need no harness.
kind: Test
name: asks-before-it-opens-an-application
agent: helper
message: Open the calculator.
replies:
  - calls: [desktop.applications]
  - calls: [{tool: desktop.open_application, with: {name: calculator}}]
tools: {desktop.applications: [calculator]}
expect: {status: waiting, calls: [desktop.applications]}
