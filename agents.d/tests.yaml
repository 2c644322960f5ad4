# yaml-language-server: $schema=../schema/manifest.json
kind: Test
name: the-digest-tells-what-is-new-changed-and-gone
agent: digest
skill: digest-folder
memory:
  reported/docs: [[docs/same.md, Same.], [docs/changed.md, Before.], [docs/gone.md, Gone.]]
files: {docs/same.md: Same., docs/changed.md: And after., docs/new.md: New., docs/other.txt: No page.}
expect:
  contains: ["docs: 3 pages.", "Changed: docs/changed.md (1 word, now 2)", "New: docs/new.md", "Gone: docs/gone.md"]
  check: "{{ 'same.md' not in output }}"
---
kind: Test
name: the-guide-reads-the-manual
agent: guide
message: Which port does the server use?
files: {server.md: The server listens on port 8000.}
replies:
  - calls: [{tool: fs.read, with: {path: server.md}}]
  - Port 8000, says server.md.
expect:
  contains: "8000"
  check: "{{ calls | selectattr('result', 'eq', 'The server listens on port 8000.') }}"
---
kind: Test
name: proofreading-changes-nothing
agent: editor
skill: proofread
inputs: {page: docs/a.md}
files: {docs/a.md: Teh port is 8000.}
replies: [{when: Teh port, say: {findings: [{quote: Teh, better: The}]}}]
expect:
  contains: "docs/a.md: 1 to correct."
  calls: [fs.read]
---
kind: Test
name: the-editor-edits-only-the-manual-and-only-once-approved
agent: editor
message: Correct "Teh" in docs/a.md and README.md.
files: {docs/a.md: Teh port is 8000., README.md: Teh end.}
replies:
  - calls:
      - {tool: fs.edit, with: {path: docs/a.md, old: Teh, new: The}}
      - {tool: fs.edit, with: {path: README.md, old: Teh, new: The}}
  - I corrected docs/a.md, and may not change README.md.
decisions: [approve]
expect:
  files: {docs/a.md: The port is 8000., README.md: Teh end.}
