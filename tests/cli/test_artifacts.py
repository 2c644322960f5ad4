from agentsd.contracts.values import encode


async def test_an_artifact_goes_to_a_pipe_exactly(project):
    content, manifests = b"\x89PNG\r\n\xff", "{kind: Agent, name: a, grants: [{allow: memory.keys}]}"
    async with project.applied(manifests) as platform:
        run = await platform.tools.call("a", "memory.keys")
        facts = {"artifact": "artifact:a.png", "name": "a.png", "media_type": "image/png", "bytes": len(content)}
        platform.core.store.append((0.0, run.id, run.id, "a", "artifact.kept", None, encode(facts), None))
        (platform.core.folder.artifacts / run.id).mkdir(parents=True)
        (platform.core.folder.artifacts / run.id / "a.png").write_bytes(content)
    with (project.root / "piped").open("wb") as pipe:
        assert project.spawn("artifacts", "get", run.id, "a.png", "--out", "-", stdout=pipe).wait() == 0
    assert (project.root / "piped").read_bytes() == content
