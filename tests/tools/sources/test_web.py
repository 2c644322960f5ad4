import asyncio
import json
import subprocess
import sys
from types import SimpleNamespace

import ddgs.engines
import ddgs.exceptions
import ddgs.http_client
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.granted import granted
from tests.support.office import pdf

PROSE = "Otters hold hands while they sleep, so that the current does not carry them apart. " * 6
ARTICLE = f"""<html><head><title>Otters &amp; Sleep</title><script>track()</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
<article><h1>Otters</h1><p>{PROSE}</p><h2>Café life</h2><p>{PROSE} See <a href="more">the study</a>.</p></article>
<footer>Copyright notice</footer></body></html>"""
DUCKDUCKGO = """<html><body><div class="result__body"><h2>Otter {0}</h2>
<a href="https://otters.test/{0}">About otters</a></div></body></html>"""


@pytest.fixture
async def site():
    """Serves `pages`, by path."""
    site = SimpleNamespace(pages={}, requests=[])

    async def handle(request):
        site.requests.append(request)
        return web.Response(**site.pages.get(request.path, {"status": 404}))

    async with RawTestServer(handle) as server:
        site.url = f"http://127.0.0.1:{server.port}"
        yield site


@pytest.fixture
def engines(monkeypatch):
    """Stands in for the one method by which ddgs reaches the network."""
    engines = SimpleNamespace(asked=[], mood="answer")

    def request(self, method, url, params=None, **_):
        engines.asked.append((url, params))
        if engines.mood == "down":
            raise ddgs.exceptions.DDGSException("ConnectError: no route")
        story = {
            "date": 1700000000,
            "title": "Otter news",
            "excerpt": "Seen",
            "url": "https://n.test",
            "source": "Post",
        }
        text = {
            "https://html.duckduckgo.com/html/": DUCKDUCKGO.format(1),
            "https://duckduckgo.com": 'vqd="1-2"',
            "https://duckduckgo.com/news.js": json.dumps({"results": [story]}),
        }.get(url, "")
        if params and params.get("q") == "qzxv":
            return SimpleNamespace(status_code=200, text="<html><p>No results</p></html>", content=b"")
        if engines.mood == "encyclopedia":
            text = text.replace("otters.test", "en.wikipedia.org")
        answers = text and engines.mood != "refuse"
        return SimpleNamespace(status_code=200 if answers else 429, text=text, content=text.encode())

    monkeypatch.setattr(ddgs.http_client.HttpClient, "request", request)
    # One engine for each category, so that what is asked does not depend on ddgs's shuffling.
    for category in ("text", "news"):
        monkeypatch.setitem(
            ddgs.engines.ENGINES, category, {"duckduckgo": ddgs.engines.ENGINES[category]["duckduckgo"]}
        )
    return engines


async def test_a_page_is_read_as_markdown_in_parts(project, site, caplog, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "web-marker-7f3a")
    site.pages = {
        "/old": {"status": 301, "headers": {"location": "/a/otters"}},
        "/a/otters": {"text": ARTICLE, "content_type": "text/html"},
        "/legacy": {"body": f"<meta charset=windows-1252>{ARTICLE}".encode("cp1252"), "content_type": "text/html"},
        "/tiny": {"text": "<html><body>Back soon</body></html>", "content_type": "text/html"},
        "/notes": {"body": "é web-marker-7f3a".encode("latin-1"), "content_type": "text/plain", "charset": "latin-1"},
        "/paper.pdf": {"body": pdf("Otters float"), "content_type": "application/octet-stream"},
        "/spans": {"text": f"<html><table>{'<tr><td colspan=99>a<td>b' * 100}</table>", "content_type": "text/html"},
        "/photo": {"body": b"\x89PNG", "content_type": "image/png"},
        "/heavy": {"text": "<p>" * 100_001, "content_type": "text/html"},
    }
    grants = "[{allow: web.fetch, where: {host: 127.0.0.1}}]"
    async with granted(project, grants, marker="web-marker", caplog=caplog) as call:
        page = await call("web.fetch", url=f"{site.url}/old")
        assert (page["url"], page["title"], page["next"]) == (f"{site.url}/a/otters", "Otters & Sleep", None)
        assert "## Café life" in page["text"]
        assert f"[the study]({site.url}/a/more)" in page["text"]
        assert not any(noise in page["text"] for noise in ("track()", "Shop", "Copyright"))

        first = await call("web.fetch", url=page["url"], limit=600)
        rest = await call("web.fetch", url=page["url"], offset=first["next"])
        assert (first["text"] + rest["text"], first["length"]) == (page["text"], len(page["text"]))

        for path, text in {"legacy": "Café", "tiny": "Back soon", "paper.pdf": "Otters float"}.items():
            assert text in (await call("web.fetch", url=f"{site.url}/{path}"))["text"]
        assert 200 < (await call("web.fetch", url=f"{site.url}/spans"))["length"] < 2000
        assert (await call("web.fetch", url=f"{site.url}/notes", limit=12))["text"] == "é [secret]"
        for path, problem in {"photo": "not text or a document", "heavy": "too large", "none": "answered 404"}.items():
            assert problem in await call.error("web.fetch", url=f"{site.url}/{path}")


async def test_a_fetch_stays_within_its_grants(project, site):
    site.pages["/away"] = {"status": 302, "headers": {"location": site.url.replace("127.0.0.1", "localhost")}}
    grants = "[{allow: web.fetch, where: {host: 127.0.0.1}}, {allow: any.fetch}]"
    async with granted(project, grants, "{kind: Toolset, name: any, extends: web}") as call:
        assert "is denied with host=localhost" in await call.error("web.fetch", url=f"{site.url}/away")
        assert "loopback, private or reserved" in await call.error("any.fetch", url=site.url)
    assert [request.path for request in site.requests] == ["/away"]


async def test_the_libraries_that_read_a_page_print_nothing(project, site):
    site.pages["/"] = {"text": "<html><body><div></div></body></html>", "content_type": "text/html"}
    async with granted(project, "[{allow: web.fetch, where: {host: 127.0.0.1}}]"):
        pass
    command = ("-m", "agentsd_cli", "-C", project.root, "tools", "call", "a", "web.fetch", "-i", f"url={site.url}")
    done = await asyncio.to_thread(subprocess.run, [sys.executable, *command, "--json"], capture_output=True)
    assert (json.loads(done.stdout)["status"], done.stderr) == ("succeeded", b"")


async def test_ddgs_is_asked_in_its_own_terms_and_a_refusal_is_told_from_an_empty_answer(project, engines):
    async with granted(project, "[{allow: web.*}]") as call:
        found = await call("web.search", query="otter", within="week")
        assert found == [{"title": "Otter 1", "url": "https://otters.test/1", "snippet": "About otters"}]
        assert engines.asked[0][1].items() >= {"q": "otter", "df": "w", "l": "us-en"}.items()
        [story] = await call("web.news", query="otter")
        assert (story["url"], story["source"], story["published"][:10]) == ("https://n.test", "Post", "2023-11-14")
        assert await call("web.search", query="qzxv") == []
        for engines.mood, query in (("refuse", "otter"), ("refuse", "qzxv"), ("encyclopedia", "qzxv")):
            assert "turned the search away" in await call.error("web.search", query=query)
        engines.mood = "down"
        assert "no search engine answered" in await call.error("web.search", query="otter")


async def test_searxng_takes_the_place_of_ddgs(project, site, engines):
    results = [
        {"url": f"https://n.test/{n}", "title": "T", "content": "x" * 5000, "publishedDate": None} for n in "123"
    ]
    site.pages["/search"] = {"text": json.dumps({"results": results}), "content_type": "application/json"}
    toolset = f"{{kind: Toolset, name: web, extends: web, web: {{searxng: '{site.url}', region: at-de}}}}"
    async with granted(project, "[{allow: web.*}]", toolset) as call:
        found = await call("web.news", query="a&b", limit=2, within="day")
        assert [(it["url"][-1], len(it["snippet"]), it["published"]) for it in found] == [
            ("1", 1000, ""),
            ("2", 1000, ""),
        ]
        asked = {"q": "a&b", "format": "json", "categories": "news", "language": "de", "time_range": "day"}
        assert dict(site.requests[0].query) == asked | {"safesearch": "1"}
        site.pages["/search"] = {"status": 403}
        assert "add `json` to `search.formats`" in await call.error("web.search", query="a")
        site.pages["/search"] = {"status": 302, "headers": {"location": site.url.replace("127.0.0.1", "localhost")}}
        assert "is not followed" in await call.error("web.search", query="!!g a")
    assert not engines.asked
