# yaml-language-server: $schema=../../../schema/manifest.json
#
# The replies are those of all three models, in the order in which they are asked.
kind: Test
name: the-lead-delegates
agent: lead
message: Which region sold most?
replies:
  - calls: [{tool: agent.analyst, with: {message: Total the sales by region.}}]
  - when: Total the sales
    calls: [{tool: sql.query, with: {files: [data/sales.csv], query: "SELECT region, sum(amount) FROM sales GROUP BY 1"}}]
  - North sold 2700, and South 1450.
  - calls: [{tool: agent.writer, with: {message: "Write up: North sold 2700, and South 1450."}}]
  - when: Write up
    calls: [{tool: fs.write, with: {path: reports/regions.md, content: "North leads with 2700."}}]
  - reports/regions.md
  - North sold most. See reports/regions.md.
files:
  data/sales.csv: |
    month,region,amount
    2030-01,North,2700
    2030-01,South,1450
expect:
  calls: [agent.analyst, sql.query, agent.writer, fs.write]
  check: "{{ calls[1].result.rows | length == 2 }}"
  denied: []
  files: {reports/regions.md: North leads with 2700.}
---
kind: Test
name: the-writer-cannot-touch-the-data
agent: writer
message: Correct the figures.
files: {data/sales.csv: the figures}
replies:
  - calls: [{tool: fs.write, with: {path: reports/../data/sales.csv, content: better figures}}]
  - I may not.
expect:
  denied: [fs.write]
  files: {data/sales.csv: the figures}
---
kind: Test
name: the-lead-has-none-of-its-teams-tools
agent: lead
message: Do it yourself.
replies:
  - calls: [{tool: fs.write, with: {path: reports/mine.md, content: Mine.}}]
  - I may not.
expect: {denied: [fs.write], calls: []}
