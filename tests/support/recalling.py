"""A project whose agents `a` and `b` remember and recall through their tools."""

AGENTS = """
kind: Agent
name: a
skills: [keep, find]
grants: [{allow: memory.*}]
recall: RECALL
---
kind: Agent
name: b
skills: [keep, find]
grants: [{allow: memory.*}]
recall: RECALL
---
kind: Skill
name: keep
inputs: {notes: array}
steps:
  kept:
    each: "{{ inputs.notes }}"
    concurrency: 1
    tool: memory.remember
    with:
      text: "{{ item.text }}"
      key: "{{ item.key | default(none) }}"
      thread: "{{ item.thread | default(none) }}"
      at: "{{ item.at | default(none) }}"
---
kind: Skill
name: find
inputs: {query: string, limit: {type: integer, default: 10}}
steps:
  found: {tool: memory.recall, with: {query: "{{ inputs.query }}", limit: "{{ inputs.limit }}"}}
output: "{{ steps.found }}"
"""

WORDS = "{embedding: false}"


def agents(recall="{}"):
    return AGENTS.replace("RECALL", recall)


def embedder(project, model, model_id="openai/embedder"):
    """Declare the scripted server as the default for embeddings."""
    project.write(
        "agents.d/embedder.yaml",
        f"{{kind: Model, name: embedder, model: {model_id}, base_url: '{model.url}', default_for: [embedding], "
        "price: {input: 1, output: 0}}",
    )


def embedded(model):
    """Every text that the scripted server was sent."""
    return [text for request in model.embeddings for text in request["input"]]


async def keep(platform, *notes, agent="a", user=None):
    notes = [note if isinstance(note, dict) else {"text": note} for note in notes]
    run = await platform.run(agent, skill="keep", inputs={"notes": notes}, user=user)
    assert run.status == "succeeded", run.error


async def find(platform, query, *, agent="a", user=None, limit=10):
    run = await platform.run(agent, skill="find", inputs={"query": query, "limit": limit}, user=user)
    assert run.status == "succeeded", run.error
    return run.output


async def texts(platform, query, **options):
    return [hit["text"] for hit in await find(platform, query, **options)]
