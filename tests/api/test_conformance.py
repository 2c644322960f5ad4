"""schemathesis sends a real server what the OpenAPI document allows and what it does not, and checks the answers."""

import asyncio
import os
import shutil
import subprocess
import sysconfig

import pytest

from agentsd.api.table import OPERATIONS
from tests.support.hosted import hosted
from tests.support.scripted_model import text

ELSEWHERE = os.pathsep.join(it for it in os.get_exec_path() if it != sysconfig.get_path("scripts"))
SCHEMATHESIS = shutil.which("schemathesis", path=ELSEWHERE)
"""It works only with an older jsonschema-rs than agentsd needs, and so has an environment of its own."""
EXAMPLES = os.environ.get("API_EXAMPLES")
"""Set it for a long search, with every phase and this many examples of each operation."""
CONFIGURATION = """
    [checks.positive_data_acceptance]
    expected-statuses = ["2xx", "400", "404", "409"]  # a schema cannot say which inputs a skill takes

    [dictionaries]
    runs.values = RUNS
    agents.values = ["a"]
    names.values = ["a", "echo", "send"]
    numbers.values = [1]

    [parameters]
    "path.run_id" = {dictionary = "runs", probability = 0.8}
    "path.agent" = {dictionary = "agents", probability = 0.8}
    "body.agent" = {dictionary = "agents", probability = 0.8}
    "path.name" = {dictionary = "names", probability = 0.8}
    "path.number" = {dictionary = "numbers", probability = 0.8}
"""


@pytest.mark.timeout(0 if EXAMPLES else 180)
@pytest.mark.skipif(not SCHEMATHESIS, reason="run `uv tool install schemathesis`")
async def test_no_answer_is_a_fault_or_differs_from_the_document(desk, model, tmp_path):
    model.respond(lambda body: text("Hello"))
    desk.write("go", "")
    async with hosted(desk) as (platform, api):
        await platform.apply(await platform.plan())
        runs = [await platform.run("a", skill=skill) for skill in ("hold", "fail", "twice")]
        runs.append(await platform.run("a", "Hi", thread="t"))
        (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.replace("RUNS", str([run.id for run in runs])))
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
