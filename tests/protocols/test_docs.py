import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.protocols import served

PAGE = (Path(__file__).parents[2] / "docs/protocols.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


async def test_each_example_runs_as_written_with_a_run_token(project, model, monkeypatch):
    monkeypatch.setenv("BILLING_TOKEN", "a-secret-token")
    manifests = "\n---\n".join(["{kind: Agent, name: assistant}", *examples("yaml")])
    async with served(project, manifests, with_grpc=True) as server:
        env = os.environ | {"PLATFORM_TOKEN": await server.token("me", "run"), "no_proxy": "127.0.0.1"}
        for example in examples("python"):
            model.say("Little.")
            code = example.replace("http://127.0.0.1:8000", server.url).replace(":50051", f":{server.grpc_port}")
            done = await asyncio.to_thread(
                subprocess.run, [sys.executable, "-c", code], env=env, cwd=project.root, capture_output=True, text=True
            )
            assert "Little." in done.stdout and not done.returncode, example + done.stderr
    assert len(model.requests) == 4
