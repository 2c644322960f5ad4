"""schemathesis sends a real server what the OpenAPI document allows and what it does not, and checks the answers."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sysconfig
import time

import pytest

from agentsd.api.table import OPERATIONS
from agentsd.contracts.events import ARTIFACT_KEPT
from tests.support.authoring import GREETER, PATH, draft
from tests.support.hosted import hosted
from tests.support.scripted_model import calls, text

ELSEWHERE = os.pathsep.join(it for it in os.get_exec_path() if it != sysconfig.get_path("scripts"))
SCHEMATHESIS = shutil.which("schemathesis", path=ELSEWHERE)
"""It works only with an older jsonschema-rs than agentsd needs, and so has an environment of its own."""
EXAMPLES = os.environ.get("API_EXAMPLES")
"""Set it for a long search, with every phase and this many examples of each operation."""
REAL = 0.8 if EXAMPLES else 1.0
"""How often a parameter names something that exists."""
CHECKS = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "404", "409"]  # a schema cannot say which inputs a skill takes
"""
MORE = """
    {kind: Trigger, name: tick, cron: "0 0 29 2 *", agent: a, skill: hold}
    ---
    {kind: Knowledge, name: k, recall: {embedding: false}}
    ---
    {kind: Agent, name: b, recall: {embedding: false}, grants: [{allow: schedule.create}]}
"""


async def furnish(platform):
    """Give each operation something real to work on. Returns the values for parameters, by a pattern of operations."""
    await platform.apply(await platform.plan())
    runs = [await platform.run("a", skill=skill) for skill in ("hold", "fail", "twice")]
    runs.append(await platform.run("a", "Hi", thread="t"))
    kept = {"artifact": "artifact:n.txt", "name": "n.txt", "media_type": "text/plain", "bytes": 4}
    (folder := platform.core.folder.artifacts / runs[0].id).mkdir(parents=True)
    (folder / "n.txt").write_text("Text")
    platform.core.store.append((time.time(), runs[0].id, runs[0].id, "a", ARTIFACT_KEPT, "x", json.dumps(kept), None))
    made = await platform.tools.call("b", "schedule.create", {"message": "Go", "every": "9d"})
    await platform.triggers.fire("tick")
    await platform.memory.set("a", "k", 1)
    await platform.tokens.create("spare", ["read"])
    for path in ("d.md", "e.md"):
        await platform.knowledge.put("k", path, "Some text")
    await platform.host.chat("Draft", thread="drafted")
    segments = await platform.knowledge.segments("k", path="e.md")
    return {
        ".*": {
            "path.run_id": [run.id for run in runs],
            "path.agent": ["a"],
            "path.source": ["a"],
            "body.agent": ["a"],
            "path.number": [2],  # a rollback to the first would remove what the others need
            "path.trigger": ["tick"],
            "path.delivery_id": [it.id for it in await platform.triggers.deliveries()],
            "path.tool": ["t.note"],
            "path.thread": ["t"],
            "path.key": ["k"],
        },
        "applied_agent": {"path.name": ["a"]},
        "applied_skill|applied_inputs": {"path.name": ["echo"]},
        "artifacts_get": {"path.run_id": [runs[0].id], "path.name": ["n.txt"]},
        "triggers_delete": {"path.trigger": [made.output["id"]]},
        "items_delete": {"path.id": [await platform.items.remember("a", "A note")]},
        "transfer_copy": {"body.target": ["b"]},
        "knowledge_.*": {"path.name": ["k"]},
        "knowledge_delete": {"path.name": ["k"], "path.path": ["d.md"]},
        "knowledge_delete_segment": {"path.name": ["k"], "path.id": [it.id for it in segments.segments]},
        "host_accept": {"path.thread": ["drafted"]},
        "tokens_revoke": {"path.name": ["spare"]},
    }


def configuration(values):
    dictionaries, operations = [], []
    for operation in OPERATIONS:
        name = operation.name.replace(".", "_")
        chosen = {
            key: it for pattern, some in values.items() if re.fullmatch(pattern, name) for key, it in some.items()
        }
        operations.append(f'[[operations]]\ninclude-operation-id = "{name}"\n[operations.parameters]')
        for key, real in chosen.items():
            if key.startswith("body.") or f"{{{key.removeprefix('path.')}" in operation.path:
                operations.append(f'"{key}" = {{dictionary = "d{len(dictionaries)}", probability = {REAL}}}')
                dictionaries.append(f"d{len(dictionaries)}.values = {json.dumps(real)}")
    return "\n".join([CHECKS, "[dictionaries]", *dictionaries, *operations])


@pytest.mark.timeout(0 if EXAMPLES else 180)
@pytest.mark.skipif(not SCHEMATHESIS, reason="run `uv tool install schemathesis`")
async def test_no_answer_is_a_fault_or_differs_from_the_document(desk, model, tmp_path):
    model.respond(
        lambda body: calls(draft({PATH: GREETER})) if body["messages"][-1]["content"] == "Draft" else text("Hello")
    )
    desk.write("go", "")
    desk.write("agents.d/more.yaml", MORE)
    async with hosted(desk) as (platform, api):
        (tmp_path / "schemathesis.toml").write_text(configuration(await furnish(platform)))
        depth = ["--max-examples", EXAMPLES] if EXAMPLES else ["--max-examples", "3", "--phases", "fuzzing"]
        command = [
            *(SCHEMATHESIS, "run", f"{api.base_url}/api/v1/openapi.json", *depth),
            *("--header", f"Authorization: {api.headers['authorization']}", "--checks", "all", "--seed", "5"),
            *("--exclude-operation-id", "logs_follow"),  # it never ends
            *("--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "60"),
        ]
        done = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {len(OPERATIONS) - 1}" in done.stdout
    assert EXAMPLES or "Missing test data" not in done.stdout, done.stdout
