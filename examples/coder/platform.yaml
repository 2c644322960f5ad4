# yaml-language-server: $schema=../../schema/platform.json
vars:
  test_command: PYTHONPATH=src python -B -m unittest discover -s tests
