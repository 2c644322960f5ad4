import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from agentsd.contracts.errors import Conflict, InvalidInput, NotFound
from agentsd.manifests.diagnostics import ProjectError
from agentsd.memory.segments import split
from agentsd.service.daemon import Daemon
from tests.support import office
from tests.support.hosted import hosted
from tests.support.recalling import WORDS, embedded, embedder
from tests.support.sandbox import Sandbox, eventually

LEAVE = """\
---
title: Time off
country: [DE, AT]
---
# Leave

Everyone has thirty days.

## Parents

Parental leave is paid.

```sh
# not a heading
```
"""


def manifests(knowledge="files: docs", recall=WORDS, grant="{allow: knowledge.search}"):
    return f"""
        kind: Agent
        name: a
        skills: [ask]
        grants: [{grant}]
        ---
        kind: Skill
        name: ask
        inputs: {{query: string, where: {{type: object, default: {{}}}}}}
        steps:
          found: {{tool: knowledge.search, with: {{query: "{{{{ inputs.query }}}}", where: "{{{{ inputs.where }}}}"}}}}
        output: "{{{{ steps.found }}}}"
        ---
        {{kind: Knowledge, name: handbook, recall: {recall}, {knowledge}}}
    """


async def paths(platform, query, **options):
    return [match.path for match in await platform.knowledge.search("handbook", query, **options)]


async def apply(platform):
    plan = await platform.plan()
    await platform.apply(plan)
    return [(it.action, it.path) for it in plan.documents]


async def test_search_gives_passages_by_document_and_filters_by_metadata(project):
    project.write("docs/leave.md", LEAVE)
    project.write("docs/us/leave.txt", "Leave is unpaid.")
    (project.root / "docs/saved.md").write_bytes(b"\xef\xbb\xbf" + LEAVE.replace("\n", "\r\n").encode())
    (project.root / "docs/form.pdf").write_bytes(office.pdf("The sabbatical form"))
    async with project.applied(manifests("files: docs, metadata: {country: US, year: 2027}")) as platform:
        run = await platform.run("a", skill="ask", inputs={"query": "parental leave", "where": {"country": "DE"}})
        clean, saved = sorted(run.output, key=lambda match: match["path"])
        assert clean["metadata"] == {"title": "Time off", "country": ["DE", "AT"], "year": 2027}
        assert [(it["heading"], it["lines"], it["text"]) for it in clean["passages"]] == [
            ("Leave > Parents", [11, 15], "Parental leave is paid.\n\n```sh\n# not a heading\n```"),
            ("Leave", [7, 7], "Everyone has thirty days."),
        ]
        assert saved | {"path": "docs/leave.md"} == clean
        assert await paths(platform, "leave", where={"country": ["US", "FR"], "year": "2027"}) == ["docs/us/leave.txt"]
        assert await paths(platform, "leave", where={"absent": None}) == []
        assert await paths(platform, "sabbatical") == ["docs/form.pdf"]


async def test_a_grant_says_which_knowledge(project):
    project.write("docs/leave.md", LEAVE)
    async with project.applied(manifests(grant="{allow: knowledge.search, where: {knowledge: hand*}}")) as platform:
        assert (await platform.run("a", skill="ask", inputs={"query": "leave"})).output
        project.manifests(manifests(grant="{allow: knowledge.search, where: {knowledge: other}}"))
        await apply(platform)
        assert "denied" in (await platform.run("a", skill="ask", inputs={"query": "leave"})).error
        project.write("agents.d/other.yaml", "{kind: Knowledge, name: other, description: Recipes}")
        await apply(platform)
        assert "handbook, other (Recipes)" in (await platform.run("a", skill="ask", inputs={"query": "x"})).error


async def test_only_changed_segments_are_embedded_and_a_rollback_brings_the_old_ones_back(project, model):
    embedder(project, model)
    for name, text in {"leave": LEAVE, "gone": "Pagers are old.", "old/moved": "Desks are shared."}.items():
        project.write(f"docs/{name}.md", text)
    async with project.applied(manifests(recall="{}")) as platform:
        assert await paths(platform, "pagers", limit=1) == ["docs/gone.md"]
        assert len(embedded(model)) == 1 + 4
        costs = await platform.runs.timeline(types=["model.finished"])
        assert {it.agent for it in costs} == {"Knowledge/handbook"}
        assert sum(it.data["usage"]["input_tokens"] for it in costs) == 50

        project.write("docs/leave.md", LEAVE.replace("thirty days.", "forty\ndays."))
        (project.root / "docs/gone.md").unlink()
        (project.root / "docs/old/moved.md").rename(project.root / "docs/moved.md")
        assert "thirty" in (await platform.knowledge.search("handbook", "days"))[0].passages[0].text
        model.embeddings.clear()
        assert await apply(platform) == [
            ("remove", "docs/gone.md"),
            ("change", "docs/leave.md"),
            ("add", "docs/moved.md"),
            ("remove", "docs/old/moved.md"),
        ]
        [parents] = (await platform.knowledge.search("handbook", "parental", limit=1))[0].passages
        assert (parents.lines, embedded(model)) == (
            (12, 16),
            ["parental", "Time off > Leave: Everyone has forty\ndays."],
        )
        assert "docs/gone.md" not in await paths(platform, "pagers")
        assert "forty" not in (await platform.revisions.get()).revision.to_json()

        await platform.apply(await platform.revisions.plan_rollback(1))
        assert await paths(platform, "pagers", limit=1) == ["docs/gone.md"]
        assert "thirty" in (await platform.knowledge.search("handbook", "days"))[0].passages[0].text


async def test_a_saved_plan_applies_the_documents_that_were_reviewed(project):
    document = project.write("docs/a.md", "reviewed")
    project.manifests(manifests())
    async with project.open() as platform:
        saved = await platform.revisions.saved(await platform.plan())
        document.write_text("slipped in")
        plan = await platform.revisions.load(saved)
        with pytest.raises(InvalidInput, match=r"does not hold the document docs/a\.md"):
            await platform.apply(replace(plan, target=replace(plan.target, contents=[b"slipped in"])))
        await platform.apply(plan)
        assert await paths(platform, "reviewed") == ["docs/a.md"]


async def test_apply_to_a_server_sends_the_documents_and_indexes_them_there(project, tmp_path):
    here = Sandbox(tmp_path / "checkout")
    here.manifests(manifests())
    here.write("docs/leave.md", LEAVE)
    (here.root / "docs/form.pdf").write_bytes(office.pdf("The sabbatical form"))
    async with hosted(project) as (platform, api):
        remote, token = ("--server", api.base_url), {"PLATFORM_TOKEN": platform.core.folder.token()}
        await asyncio.to_thread(here.cli, *remote, "apply", "--yes", env=token)
        assert [(it.documents, it.failed, it.level) for it in await platform.knowledge.list()] == [(2, 0, True)]
        found = await asyncio.to_thread(here.cli, *remote, "knowledge", "search", "handbook", "sabbatical", env=token)
        assert found.stdout.startswith("docs/form.pdf:")


async def test_a_plan_checks_the_models_that_documents_are_sent_to(project):
    async with project.applied(manifests("files: []")) as platform:
        project.manifests(manifests("files: []", recall="{embedding: voyage/voyage-3}"))
        assert [(it.subject, it.change) for it in (await platform.plan()).permissions] == [
            ("Knowledge handbook", "widened")
        ]
        project.manifests(manifests("files: []", recall="{rerank: absent}"))
        with pytest.raises(ProjectError, match="unknown model 'absent'"):
            await platform.plan()


async def test_globs_take_no_secret_state_or_file_from_outside(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/private.md").write_text("private")
    for path in (".env", ".hidden/a.md", "kept/state.duckdb", "kept/workspaces/a.md", "drafts/a.md", "a.png", "a.md"):
        project.write(path, "KEY=private")
    links = {"out": "../outside", "out.md": "../outside/private.md", "env.md": ".env", "loop": ".", "lost.md": "none"}
    for name, target in (links | {"work": "kept/workspaces", "same.md": "a.md"}).items():
        (project.root / name).symlink_to(target)
    project.manifests(manifests("files: ['**', .env, out/private.md, kept/workspaces], exclude: drafts"))
    async with project.open() as platform:
        plan = await platform.plan()
        assert [it.path for it in plan.documents] == ["a.md", "same.md"]
        assert len([it for it in plan.warnings if "matches no document" in it.message]) == 3
        project.manifests(manifests("files: ../outside/*.md"))
        with pytest.raises(ProjectError, match="within the project"):
            await platform.plan()


async def test_documents_that_were_put_outlive_applies_and_can_be_deleted(project):
    project.write("docs/leave.md", LEAVE)
    async with project.applied(manifests()) as platform:
        bases = platform.knowledge
        await bases.put("handbook", "faq.md", "Badges are green.")
        await bases.put("handbook", "faq.md", "Badges are blue. " * 30, metadata={"team": "desk"})
        assert await paths(platform, "green") == []
        with pytest.raises(Conflict, match="comes from the project's files"):
            await bases.delete("handbook", "docs/leave.md")

        project.manifests(manifests("files: docs, segment_size: 200"))
        await apply(platform)
        first, *others = (await bases.segments("handbook", path="faq.md")).segments
        await bases.delete_segment("handbook", first.id)
        [match] = await bases.search("handbook", "badge", where={"team": "desk"})
        assert len(others) == 2
        assert {it.id for it in match.passages} == {it.id for it in others}

        page = await bases.documents("handbook", limit=1)
        assert [it.path for it in (await bases.documents("handbook", after=page.next)).documents] == ["faq.md"]
        await bases.delete("handbook", "faq.md")
        assert await paths(platform, "badge") == []
        with pytest.raises(NotFound, match="has no document"):
            await bases.delete("handbook", "faq.md")


async def test_a_failed_document_is_listed_and_tried_again(project, monkeypatch):
    project.write("docs/bad.md", "---\ntitle: [open\n---\nText")
    (project.root / "docs/latin.txt").write_bytes("café".encode("latin-1"))
    (project.root / "docs/form.pdf").write_bytes(office.pdf("The sabbatical form"))
    async with project.applied(manifests()) as platform:
        with monkeypatch.context() as patch:
            patch.setattr("agentsd.memory.documents.MAX_BYTES", 1)
            errors = [it.error for it in (await platform.knowledge.documents("handbook", failed=True)).documents]
        assert all(map(str.__contains__, errors, ("front matter", "too large", "not UTF-8")))
        assert (len(errors), (await platform.knowledge.retry("handbook")).failed) == (3, 2)
        assert await paths(platform, "sabbatical") == ["docs/form.pdf"]


async def test_a_watching_server_takes_in_new_edited_and_removed_documents(project, model):
    embedder(project, model)
    project.write("docs/a.md", "first")
    project.manifests(manifests(recall="{}"))
    async with project.open(server=True) as platform, Daemon(platform).running(watch=True, auto_approve=True):
        await eventually(lambda: "a: first" in embedded(model))
        project.write("docs/new/b.md", "second")
        await eventually(lambda: "b: second" in embedded(model))
        (project.root / "docs/a.md").unlink()
        project.write("docs/new/b.md", "third")
        await eventually(lambda: "b: third" in embedded(model))
        assert await paths(platform, "first") == ["docs/new/b.md"]


def test_apply_shows_the_documents_and_survives_an_outage(project, model):
    embedder(project, model)
    project.write("docs/leave.md", LEAVE)
    project.manifests(manifests(recall="{}"))
    model.fail_embedding(401, "the key is revoked")
    applied = project.cli("apply", "--yes")
    assert "+ 1 document added:\n        + docs/leave.md" in applied.stdout
    assert "2 segments will be found by words alone for now" in applied.stderr
    assert [it["unembedded"] for it in project.cli("knowledge", "index", "--json").json] == [0]
    found = project.cli("knowledge", "search", "handbook", "parental", "--where", "country=AT", "-n", 1)
    assert found.stdout.startswith("docs/leave.md:11-15  Leave > Parents")


@given(st.lists(st.sampled_from(["# H\n", "Title\n===\n", "\n", " ", "```\n", "word", "a. ", "語" * 30, "---\n"])))
def test_segments_are_stretches_of_their_lines_and_lose_no_text(parts):
    text = "".join(parts)
    segments, lines = split("a.md", text, 20).segments, text.split("\n")
    for segment in segments:
        assert 0 < len(segment.text) <= 20
        assert segment.text in "\n".join(lines[segment.lines[0] - 1 : segment.lines[1]])
    if "#" not in text and "===" not in text and "---" not in text:
        assert "".join("".join(it.text for it in segments).split()) == "".join(text.split())


async def test_embedding_stops_at_the_daily_budget_and_goes_on_when_it_is_raised(project, model):
    embedder(project, model)
    project.write("docs/leave.md", "Parental leave is twenty weeks, and all of it is paid.")
    manifest = "{kind: Knowledge, name: k, files: docs, daily_budget: {tokens: LIMIT}}"
    async with project.applied(manifest.replace("LIMIT", "1")) as platform:
        status = await platform.knowledge.index("k")
        assert (status.unembedded, model.embeddings) == (1, [])
        assert "the knowledge 'k' has no room left in its budget" in status.outage
        [match] = await platform.knowledge.search("k", "leave")
        assert "budget" in match.fallback

        project.manifests(manifest.replace("LIMIT", "1000"))
        await platform.apply(await platform.plan())
        assert (await platform.knowledge.index("k")).unembedded == 0


def test_a_document_of_too_many_lines_is_refused_before_it_is_split():
    with pytest.raises(InvalidInput, match="2,000,000 lines"):
        split("a.md", "\n" * 2_000_001, 1000)
