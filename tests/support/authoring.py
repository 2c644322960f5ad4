"""What the tests of the host have its scripted model draft."""

GREETER = """\
kind: Agent
name: greeter
skills: [greet]
grants: [{allow: memory.set}]
---
kind: Skill
name: greet
inputs: {who: string}
steps:
  keep: {tool: memory.set, with: {key: last, value: "{{ inputs.who }}"}}
output: "Hello, {{ inputs.who }}"
---
{kind: Test, name: greets, agent: greeter, skill: greet, inputs: {who: Ann}, expect: {output: "Hello, Ann"}}
"""
PATH = "agents.d/greeter.yaml"


def draft(files):
    """The call that drafts these texts, by path."""
    return "host_draft", {"files": [{"path": path, "content": content} for path, content in files.items()]}


def drafting(model, files):
    model.call(draft(files))
    model.say("Drafted.")


def results(model):
    """What the tools told the model, in the conversation that it was last sent."""
    return [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]


def snapshot(project):
    paths = (path for path in project.root.rglob("*") if ".platform" not in path.parts)
    return {str(path.relative_to(project.root)): path.is_file() and path.read_bytes() for path in paths}
