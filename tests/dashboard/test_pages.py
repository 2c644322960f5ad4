"""The pages and exports, over plain HTTP."""

import csv
import io
import re
import time
from html import unescape
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.values import decode, encode
from agentsd.server.dashboard.exports import cell
from agentsd.server.dashboard.filters import exact, linked
from agentsd.tools.artifacts import File, keep
from agentsd_cli.render.progress import describe_wait
from tests.support.history import copy_runs
from tests.support.hosted import hosted
from tests.support.researching import Reader, loopback_sources
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import ticket, write_shop
from tests.support.skills import one_skill

MARKUP = """<img src=x onerror=alert(1)>"'><script>alert(1)</script> javascript:alert(1)"""


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@pytest.fixture
async def shop(project):
    with ScriptedModel() as model:
        async with hosted(project, write_shop(project, model)) as served:
            yield served


def kind_of(address):
    return re.sub(r"[0-9a-f]{24}|(?<=deliveries/)\d+|(?<=step=)\w+|(?<=span=)[\w-]+", "", address)


async def test_every_link_leads_to_a_page_in_which_markup_stays_text(shop, project):
    platform, api = shop
    waiting = await ticket(platform, 7731, f"broken {MARKUP}")
    await ticket(platform, 404, MARKUP)
    await platform.run("support", f"Where {MARKUP}", thread="<b>/?#", user="<i>")
    await platform.memory.set("support", MARKUP, MARKUP, ttl="1h")
    await platform.items.remember("support", MARKUP, key="<b>")
    await platform.knowledge.put("handbook", "<b>.md", f"# {MARKUP}\n\n{MARKUP}")
    await platform.knowledge.index("handbook")
    manifests = project.root / "agents.d/main.yaml"
    manifests.write_text(manifests.read_text().replace("Be brief", "<script>Be brief"))
    await platform.apply(await platform.plan())
    manifests.write_text(manifests.read_text().replace("approval: required, ", ""))

    searches = ["/ui/memory?agent=support&tab=items&q=alert", "/ui/knowledge?q=alert", "/ui/chat?agent=@host"]
    queue, pages = ["/", "/ui/changes/compare?against=2&number=1", f"/ui/runs/{waiting.id}", *searches], {}
    for address in queue:
        if kind_of(address) in map(kind_of, pages) or address.endswith("/edit"):
            continue
        answer = pages[address] = await api.get(address)
        assert answer.status_code == 200, (address, answer.text[-2000:])
        if "/ui/export/" in address or address.startswith("/api/"):
            continue
        assert "script-src 'self';" in answer.headers["content-security-policy"]
        for tag, attributes in Tags(answer.text).found:
            assert not any(name == "style" or name.startswith("on") for name in attributes), address
            assert tag not in ("script", "img") or attributes["src"].startswith("/ui/static/"), address
            if tag == "a" and (link := attributes.get("href", "#").partition("#")[0]):
                assert link[0] in "/?"
                queue.append(link if link[0] == "/" else address.partition("?")[0] + link)

    assert len(pages) > 50
    assert exact(f"broken {MARKUP}") in unescape(pages["/ui/approvals"].text)
    assert all(
        it in pages[f"/ui/runs/{waiting.id}"].text for it in ("attempt 2", "answered 503", "Classify this", "2,052")
    )
    assert "from Grant orders" in pages["/ui/agents/support?tab=permissions"].text
    assert all("alert(1)" in pages[it].text for it in searches[:2])
    changes = pages["/ui/changes"].text
    assert changes.index("widens what agents may do</span>") < changes.index("<h2>Manifests")

    manifests.write_text("{kind: Agent, name: a, modle: x}")
    assert "The files have errors" in (await api.get("/")).text
    assert "agents.d/main.yaml:1:" in (await api.get("/ui/changes")).text
    for address, status in {
        **dict.fromkeys(("runs/x", "agents/x", "skills/x", "changes/9", "deliveries/1", "x", "export/x.csv"), 404),
        **dict.fromkeys(("export/runs.csv?agent=x", "knowledge?name=x", "chat?agent=x", "static/x.js"), 404),
        **dict.fromkeys(("runs?status=x", "timeline?before=-1", "timeline?type=x", "report?window=1y"), 400),
    }.items():
        assert (await api.get(f"/ui/{address}")).status_code == status, address


async def test_no_token_is_offered_a_link_that_it_cannot_follow(shop):
    platform, api = shop
    runs = [await ticket(platform, 1, "broken"), (await platform.host.chat("Hello")).run]
    assert 'href="/ui/skills/digest/edit"' in (await api.get("/ui/agents/reporter")).text
    for scope, others in (("approve", []), ("read", ["skills", "skills/digest", "agents/reporter"])):
        token = {"authorization": f"Bearer {(await platform.tokens.create(scope, [scope])).secret}"}
        pages = [await api.get(f"/ui/{it}", headers=token) for it in (*others, *(f"runs/{run.id}" for run in runs))]
        text = "".join(page.raise_for_status().text.partition("<main")[2] for page in pages)
        for link in set(re.findall(r'href="(/ui/[^"]*)"', text)):
            assert (await api.get(unescape(link), headers=token)).status_code == 200, (scope, link)


async def test_what_is_reviewed_hides_nothing_and_a_rollback_is_the_one_that_was_shown(shop, project):
    platform, api = shop
    file = project.root / "agents.d/main.yaml"
    file.write_text(file.read_text().replace("Be brief", "Be \U000e0041brief"))
    await platform.tools.call("support", "human.ask", {"question": "Pay \u202e01?"})
    assert "Be \\U000e0041brief" in (await api.get("/ui/changes")).text
    assert "Pay \\u202e01?" in (await api.get("/ui/approvals")).text

    await platform.apply(await platform.plan())
    shown = Tags((await api.get("/ui/changes/1/rollback")).text).found
    [plan] = [decode(it["value"]) for _, it in shown if it.get("name") == "plan"]
    file.write_text(file.read_text().replace("- deny: memory.delete", "- deny: memory.*"))
    await platform.apply(await platform.plan())
    assert (await api.post("/api/v1/apply", json={"plan": plan})).status_code == 409


async def test_an_approver_is_told_for_whom_a_call_is_made_and_given_a_run_id_that_commands_take(project):
    async with hosted(project, one_skill("x: {tool: human.ask, with: {question: Pay?}}")) as (platform, api):
        run = await platform.run("a", skill="s", user="<ada>")
        [wait] = await platform.waits.list()
        assert run.waits[0].user == wait.user == "<ada>"
        page = (await api.get("/ui/approvals")).text
        assert "<code>&lt;ada&gt;</code>" in page and f">{run.id}</a>" in page
        assert describe_wait(wait) == 'a, for the user "<ada>", asks: Pay?'


async def test_every_section_has_something_to_say_before_the_first_apply(project):
    project.manifests("{kind: Agent, name: a}")
    async with hosted(project) as (_, api):
        first = await api.get("/")
        assert "The files are ready" in first.text
        for section in re.findall(r'href="(/ui/\w+)" data-key', first.text):
            answer = await api.get(section)
            assert answer.status_code == 200, (section, answer.text[-1500:])


async def test_a_research_run_shows_which_page_backs_each_claim(project, model):
    Reader(model)
    async with loopback_sources() as sources:
        found = sources.page(0, "/tower", "It is 330 metres tall.", title="<b>Tower height")
        sources.found["web"] = [found]
        async with hosted(project, sources.manifests()) as (platform, api):
            inputs = {"question": "How tall?", "search": ["web"], "rounds": 1, "queries": 1}
            run = await platform.run("a", skill="research", inputs=inputs)
            page = (await api.get(f"/ui/runs/{run.id}")).text
    assert 'It is 330 metres tall. <a class="tag" href="#source-1">' in page
    assert re.search(f'id="source-1">&lt;b&gt;Tower height.*href="{found["url"]}"', page)


async def test_an_artifact_is_linked_as_a_download(shop):
    platform, api = shop
    run = await platform.run("reporter", skill="digest")

    def record(kind, data):
        platform.core.store.append((time.time(), run.id, run.id, run.agent, kind, None, encode(data), None))

    await keep(platform.core.folder, SimpleNamespace(root=run.id, record=record), File("page.html", MARKUP.encode()))
    await platform.core.store.committed()
    [link] = re.findall(r'href="([^"]*/artifacts/[^"]*)"', (await api.get(f"/ui/runs/{run.id}")).text)
    answer = await api.get(link)
    assert (answer.text, answer.headers["content-disposition"].split(";")[0]) == (MARKUP, "attachment")


async def test_exports_hold_every_row_once_and_no_formula(shop):
    platform, api = shop
    await copy_runs(platform, [await platform.run("reporter", skill="digest")], 600, 3600)
    await platform.memory.set("support", "=1+1", "@SUM(A1)")
    await platform.memory.set("support", "debt", -5)

    async def rows(file):
        return list(csv.DictReader(io.StringIO((await api.get(f"/ui/export/{file}")).content.decode("utf-8-sig"))))

    runs = (await api.get("/ui/export/runs.json")).json()
    assert [it["id"] for it in await rows("runs.csv")] == list(dict.fromkeys(it["id"] for it in runs))
    assert len(runs) == 601
    assert len({it["seq"] for it in await rows("timeline.csv?type=run.succeeded")}) == 601
    assert [(it["key"], it["value"]) for it in await rows("memory.csv?agent=support")] == [
        ("'=1+1", "'@SUM(A1)"),
        ("debt", "-5"),
    ]
    assert (await api.get("/ui/export/runs.json?status=failed")).json() == []


async def test_the_log_has_the_latest_lines_of_a_busy_agent_and_of_a_quiet_one(shop):
    platform, api = shop
    await ticket(platform, 404, "Hello")
    await copy_runs(platform, [await platform.run("reporter", skill="digest")], 200, 3600)
    for agent in ("reporter", "support"):
        shown = re.findall(r'id="line-(\d+)"', (await api.get(f"/ui/agents/{agent}?tab=logs")).text)
        every = (await platform.logs.read(agent, after=0, limit=10_000)).lines
        assert shown == [str(it.seq) for it in every[::-1][:50]] != []
    every = (await platform.logs.read(level="debug", after=0, limit=10_000)).lines
    assert len(every) > 1200
    for agent, limit in ((None, 1), (None, 10_000), ("support", 3), ("support", 100), ("reporter", 1100)):
        own = [it for it in every if agent in (None, it.agent)]
        assert (await platform.logs.read(agent, level="debug", limit=limit)).lines == own[-limit:]


async def test_the_rollup_agrees_with_the_runs_however_it_catches_up(shop):
    platform, _ = shop
    models = [await ticket(platform, 1, "Hello"), await platform.run("reporter", skill="digest")]
    failed = await ticket(platform, 404, "Hello")
    assert (await platform.reports.activity()).total.failed == 1
    assert (await platform.waits.resume(failed.id)).status == "failed"
    for count in (50, 70):
        await copy_runs(platform, models, count, 5 * 86400)
        found, exactly = await platform.reports.activity(window="7d", split=True), await platform.reports.stats()
        assert {name: it.runs for name, it in found.agents.items()} == {it.agent: it.runs for it in exactly.runs}
        assert found.total.failed == 1
        assert found.total.usd == pytest.approx(sum(it.usd for it in exactly.spending))
        assert found.total.tokens == sum(it.input_tokens + it.output_tokens for it in exactly.spending) > 0
    assert sum(it.runs for _, it in found.periods) == found.total.runs == 123
    assert 0 < found.periods[-1][0].timestamp() + 6 * 3600 - time.time() + 60 <= 3660
    ends = await platform.runs.timeline("reporter", types=["run.succeeded"])
    worked = sorted(it.data["worked"] for it in ends)
    assert found.agents["reporter"].p50_seconds == pytest.approx(worked[(len(worked) - 1) // 2], rel=0.1)


@given(st.lists(st.sampled_from(["http://a.b", "javascript:", '"', "<a href=", ">", " ", "&", "x", "'"])).map("".join))
def test_only_web_addresses_become_links(words):
    shown = str(linked(words))
    assert all(tag == "a" and it["href"].startswith("http://") for tag, it in Tags(shown).found)
    assert unescape(re.sub("<[^>]*>", "", shown)) == words


@given(st.text(st.sampled_from("a=+-@ \t\n\u202e\u200b\U000e0041é")))
def test_a_call_is_shown_with_nothing_hidden_and_a_cell_is_never_a_formula(words):
    assert exact(words).isprintable()
    assert decode(exact(words)) == words
    assert cell(words).lstrip()[:1] not in tuple("=+-@")
