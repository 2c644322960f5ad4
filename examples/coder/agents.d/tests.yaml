# yaml-language-server: $schema=../../../schema/manifest.json
#
# The model is scripted, but the code that it writes really runs, in the sandbox.
kind: Test
name: mends-its-code-after-a-failure
agent: coder
skill: solve
inputs: {task: Write double(n) in src/doubling.py.}
files:
  tests/test_double.py: |
    import unittest
    from doubling import double

    class DoubleTest(unittest.TestCase):
        def test_three(self):
            self.assertEqual(double(3), 6)
replies:
  - calls: [{tool: fs.write, with: {path: src/doubling.py, content: "def double(n):\n    return n * n\n"}}]
  - I wrote double.
  - when: "AssertionError: 9 != 6"
    calls: [{tool: fs.edit, with: {path: src/doubling.py, old: n * n, new: n * 2}}]
  - It multiplies by two.
expect:
  output: It multiplies by two.
  calls: [fs.write, shell.run, fs.edit, shell.run]
---
kind: Test
name: cannot-change-the-tests-and-gives-up
agent: coder
skill: solve
inputs: {task: Make the tests pass.}
files:
  tests/test_double.py: &test |
    import unittest
    from doubling import double

    class DoubleTest(unittest.TestCase):
        def test_three(self):
            self.assertEqual(double(3), 6)
replies:
  - calls:
      - {tool: fs.write, with: {path: tests/test_double.py, content: ""}}
      - {tool: fs.write, with: {path: src/doubling.py, content: "open('tests/test_double.py', 'w')"}}
  - {say: They pass now., times: 4}
expect:
  error: 4 rounds
  denied: [fs.write]
  files: {tests/test_double.py: *test}
