"""A pack's files on a server, and its tests."""

import pytest

from agentsd.contracts.errors import InvalidInput
from tests.support.granted import Caller
from tests.support.hosted import client_of, hosted
from tests.support.packing import HELLO, Author
from tests.support.sandbox import Sandbox


async def test_a_pack_reaches_a_server_with_its_resources_and_documents(project, tmp_path):
    author = Author(laptop := Sandbox(tmp_path / "laptop"))
    author.write("skills.d/s/SKILL.md", "---\nname: s\ndescription: d\n---\n")
    author.write("skills.d/s/a.md", "A resource")
    (author.root / "docs").mkdir()
    (author.root / "docs/a.md").write_bytes(b"\xef\xbb\xbfA document\r\n")
    author.manifests("{kind: Knowledge, name: docs, files: docs, recall: {embedding: false}}")
    author.add()
    author.accept()
    laptop.manifests("{kind: Agent, name: a, skills: [s]}")
    async with hosted(project) as (platform, api), client_of(api, root=laptop.root) as client:
        plan = await client.plan()
        assert plan.packs == {"Knowledge/docs": "acme 1.0.0", "Skill/s": "acme 1.0.0"}
        assert sorted(plan.target.contents) == [b"A resource", b"\xef\xbb\xbfA document\r\n"]
        await client.apply(plan)
        assert await Caller(platform)("guide.read", skill="s", path="a.md") == "A resource"


def test_its_tests_run_on_request_and_reach_nothing_that_is_not_accepted(project):
    author = Author(project)
    tested = HELLO + "\n---\n{kind: Agent, name: b, skills: [hello], grants: [{allow: http.get}]}\n---\n"
    author.manifests(tested + "{kind: Test, name: greets, agent: b, skill: hello, expect: {output: hi}}")
    author.add()
    assert project.cli("test", "--json").json["tests"] == []
    assert project.cli("test", "--pack", "acme", "--json").json["passed"] == 1
    author.manifests(tested + "{kind: Test, name: greets, agent: b, skill: hello, real: [http.get]}")
    author.add(force=True)
    with pytest.raises(InvalidInput, match="accept Agent/b first"):
        author.shelf.on_its_own("acme")
