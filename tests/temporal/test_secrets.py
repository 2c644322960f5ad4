"""Each process of a cluster masks the secrets of the others, and none is sent one."""

import asyncio
import base64

from agentsd import Platform
from agentsd.reconciler.project import Project
from agentsd.service.worker import work
from tests.support.cluster import running
from tests.support.engines import on_temporal
from tests.support.engines import project as project
from tests.support.sandbox import eventually
from tests.support.skills import one_skill

pytestmark = on_temporal

HOOK, SHOP = "only-the-server-has-this", "only-one-worker-has-that"
OTHERS = """
{kind: Trigger, name: hook, webhook: {verify: github, secret: HOOK_SECRET}, agent: a, message: Hi}
---
{kind: Toolset, name: shop, python: tools/shop.py, secrets: [SHOP_KEY], worker: vpn}
"""


async def test_a_secret_of_the_server_or_of_another_worker_reaches_no_record_reply_or_model(project, model, tmp_path):
    project.write(".env", f"HOOK_SECRET={HOOK}")
    project.write("tools/shop.py", "from agentsd import tool\n@tool\ndef price() -> int:\n    return 1\n")
    steps = """
        read: {tool: fs.read, with: {path: notes.txt}}
        ask: {llm: "{{ steps.read }}"}
    """
    skill = """inputs: {v: string}\noutput: ["{{ inputs.v }}", "{{ steps.read }}", "{{ steps.ask }}"]"""
    project.manifests(one_skill(steps, skill=skill, agent="workspace: work", others=OTHERS))
    (home := tmp_path / "vpn").mkdir()
    (home / ".env").write_text(f"SHOP_KEY={SHOP}")
    model.say(f"It is {SHOP}.")
    async with project.open(workers=0) as platform:
        await platform.apply(await platform.plan())
        project.write("work/notes.txt", f"{HOOK} {base64.b64encode(SHOP.encode()).decode()}")
        async with running(work(Project(home), project.engine, project.url, token=project.token, labels=["vpn"])):
            await eventually(lambda: platform.core.secrets.mask(SHOP) != SHOP)
        async with project.worker():
            run, seen = await platform.runs.start("a", skill="s", inputs={"v": SHOP}, stream=True), []
            run = await platform.runs.finish(run.id, seen.append)
    assert run.output == ["[secret]", "[secret] [secret]", "It is [secret]."]
    assert "".join(event.payload for event in seen if event.type == "model.delta") == "It is [secret]."
    assert "only-" not in f"{seen} {model.requests}"


async def test_a_local_process_masks_what_only_the_server_or_a_worker_has(project, model, tmp_path, monkeypatch):
    project.write("tools/shop.py", "from agentsd import tool\n@tool\ndef price() -> int:\n    return 1\n")
    project.manifests("{kind: Agent, name: a}\n---" + OTHERS)
    (home := tmp_path / "vpn").mkdir()
    (home / ".env").write_text(f"SHOP_KEY={SHOP}")
    model.say("Noted.")
    model.say("Noted.")
    monkeypatch.setenv("HOOK_SECRET", HOOK)
    async with project.open(workers=0) as server, Platform.open(project.root) as earlier:
        await server.apply(await server.plan())
        await eventually(lambda: server.core.secrets.mask(HOOK) != HOOK)
        monkeypatch.delenv("HOOK_SECRET")
        await earlier.runs.list()
        project.server = server
        async with running(work(Project(home), project.engine, project.url, token=project.token)):
            await eventually(lambda: earlier.core.secrets.mask(SHOP) != SHOP)
            await asyncio.to_thread(project.cli, "run", "a", f"{HOOK} {SHOP}")
            await earlier.run("a", f"{HOOK} {SHOP}")
        journal = await earlier.runs.timeline(limit=1000)
    assert [it["messages"][-1]["content"] for it in model.requests] == ["[secret] [secret]"] * 2
    assert "[secret] [secret]" in str(journal)
    assert "only-" not in str(journal)
