"""How much of a question's evidence `memory.recall` finds in a long conversation, with no language model.

    python -m benchmarks.locomo FOLDER [--words]

The data is LoCoMo (snap-research/locomo; Maharana and others, "Evaluating Very Long-Term Conversational Memory of LLM
Agents", ACL 2024), whose authors made the labels. FOLDER holds a JSON file for each conversation:

    {"turns": [{"key", "thread", "text"}, ...], "questions": [{"query", "evidence": [KEY, ...]}, ...]}
"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path
from statistics import mean

from agentsd import Platform

TARGETS = {"hybrid": 0.75, "words": 0.68}
TUNED_ON = ("26", "30", "41")
"""The ranking's weights were fitted to these conversations. Its signals were compared on 42 and 43 as well."""

MANIFESTS = """
kind: Agent
name: hybrid
skills: [listen, answer]
grants: [{allow: [memory.remember, memory.recall]}]
---
kind: Agent
name: words
recall: {embedding: false}
skills: [listen, answer]
grants: [{allow: [memory.remember, memory.recall]}]
---
kind: Skill
name: listen
inputs: {turns: array}
steps:
  keep:
    each: "{{ inputs.turns }}"
    concurrency: 1
    tool: memory.remember
    with: {text: "{{ item.text }}", key: "{{ item.key }}", thread: "{{ item.thread }}"}
---
kind: Skill
name: answer
inputs: {queries: array}
steps:
  found:
    each: "{{ inputs.queries }}"
    concurrency: 1
    tool: memory.recall
    with: {query: "{{ item }}", limit: 10}
output: "{{ steps.found }}"
"""


async def recalls(platform: Platform, agent: str, file: Path) -> list[float]:
    """For each question, the share of its evidence among the ten results. Each conversation is another user's."""
    data = json.loads(file.read_bytes())
    kept = await platform.run(agent, skill="listen", inputs={"turns": data["turns"]}, user=file.stem)
    fallback, before = "", None
    while fallback not in (before, None):  # a search embeds for only so long, which a busy machine may not finish in
        before, fallback = fallback, (await platform.items.search(agent, "anything", user=file.stem)).fallback
    queries = [question["query"] for question in data["questions"]]
    run = await platform.run(agent, skill="answer", inputs={"queries": queries}, user=file.stem)
    if (
        error := kept.error
        or run.error
        or next((it["fallback"] for hits in run.output for it in hits if it["fallback"]), None)
    ):
        sys.exit(f"{file.name}: {error}")
    evidence = [set(question["evidence"]) for question in data["questions"]]
    return [
        len(keys & {hit["key"] for hit in hits}) / len(keys) for keys, hits in zip(evidence, run.output, strict=True)
    ]


async def main(folder: Path, agents: list[str]) -> bool:
    if not (files := sorted(folder.glob("*.json"))):
        sys.exit(f"{folder} holds no conversations")
    met = True
    with tempfile.TemporaryDirectory() as root:
        Path(root, "agents.d").mkdir()
        Path(root, "agents.d", "main.yaml").write_text(MANIFESTS)
        async with Platform.open(root) as platform:
            await platform.apply(await platform.plan())
            for agent in agents:
                shares = {file.stem: await recalls(platform, agent, file) for file in files}
                groups = {name: [name] for name in shares} | {
                    "tuned on": [name for name in shares if name in TUNED_ON],
                    "the others": [name for name in shares if name not in TUNED_ON],
                    "all": list(shares),
                }
                for label, names in groups.items():
                    if pooled := [share for name in names for share in shares[name]]:
                        print(f"{agent:8}{label:12}{len(pooled):5} questions  recall@10 {mean(pooled):.3f}")
                met &= mean(pooled) >= TARGETS[agent]
                print(f"{agent:8}the target is {TARGETS[agent]}\n")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--words", action="store_true", help="measure only the search with no embeddings")
    options = parser.parse_args()
    sys.exit(not asyncio.run(main(options.folder, ["words"] if options.words else list(TARGETS))))
