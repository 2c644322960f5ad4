"""A small web on loopback for the research skill: three sites, the four search services, and a model that reads."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.scripted_model import text

AGENT = """
kind: Agent
name: a
skills: [research]
grants: [research, {{allow: web.fetch, where: {{host: 127.0.0.1}}}}]
budget: {budget}
---
{{kind: Toolset, name: web, extends: web, web: {{searxng: "{url}"}}}}
---
{{kind: Toolset, name: wikipedia, extends: wikipedia, http: {{base_url: "{url}"}}}}
---
{{kind: Toolset, name: github_public, extends: github_public, http: {{base_url: "{url}"}}}}
---
{{kind: Toolset, name: arxiv, extends: arxiv, timeout: {patience}, http: {{base_url: "{url}"}}}}
"""

FEED = """<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
  <title type="html">ArXiv Query</title><opensearch:totalResults>1</opensearch:totalResults>{}
</feed>"""
ENTRY = """
  <entry>
    <id>{url}</id><published>{published}</published>
    <title>{title}
      </title><summary>  {snippet}</summary>
    <author><name>A. Writer</name></author><link href="{url}" rel="alternate" type="text/html"/>
  </entry>"""


class Sources:
    """`found[service]` is what a service finds, or a function of the query. `broken[name]` is a status, or `hang`."""

    def __init__(self):
        self.found = {}
        self.pages = {}
        self.broken = {}
        self.seen = []
        self.sites = []
        self.released = asyncio.Event()

    def manifests(self, budget="{}", patience="40s"):
        return AGENT.format(url=self.sites[0], budget=budget, patience=patience)

    def page(self, site, path, content, title="Tower height", published=""):
        """Puts a page on a site, and gives a search result for it."""
        self.pages[path] = content
        return {"url": self.sites[site] + path, "title": title, "snippet": "", "published": published}

    def asked(self, name):
        return [request for seen, request in self.seen if seen == name]

    async def _handle(self, request):
        query = request.query
        services = {
            "/search": ("news" if query.get("categories") == "news" else "web", "q", _searxng),
            "/w/api.php": ("wikipedia", "gsrsearch", _wikipedia),
            "/api/query": ("arxiv", "search_query", _arxiv),
            "/search/repositories": ("github", "q", _github),
        }
        name, parameter, answer = services.get(request.path, (request.path, None, None))
        self.seen.append((name, request))
        if self.broken.get(name) == "hang":
            await self.released.wait()
        elif name in self.broken:
            return web.Response(status=self.broken[name], text="no")
        if answer:
            found = self.found.get(name, [])
            return answer(found(query[parameter]) if callable(found) else found)
        return web.Response(text=self.pages[name]) if name in self.pages else web.Response(status=404)


def _searxng(found):
    return web.json_response({"results": [it | {"publishedDate": it["published"]} for it in found]})


def _wikipedia(found):
    pages = [
        {"index": index, "title": it["title"], "fullurl": it["url"], "revisions": [{"timestamp": it["published"]}]}
        for index, it in enumerate(found, 1)
    ]
    return web.json_response({"batchcomplete": True} | ({"query": {"pages": pages[::-1]}} if pages else {}))


def _arxiv(found):
    entries = "".join(ENTRY.format(**it) for it in found)
    return web.Response(text=FEED.format(entries), content_type="application/atom+xml")


def _github(found):
    blank = {"description": None, "pushed_at": None, "stargazers_count": 1}
    return web.json_response({"items": [blank | {"full_name": it["title"], "html_url": it["url"]} for it in found]})


@asynccontextmanager
async def loopback_sources():
    sources = Sources()
    runner = web.ServerRunner(web.Server(sources._handle))
    await runner.setup()
    for _ in range(3):
        await web.TCPSite(runner, "127.0.0.1", 0).start()
    sources.sites = [f"http://127.0.0.1:{address[1]}" for address in runner.addresses]
    try:
        yield sources
    finally:
        sources.released.set()
        await runner.cleanup()


class Reader:
    """Answers each kind of prompt, by its first word, from the JSON on its last line. A test replaces any of them."""

    def __init__(self, model):
        self.asked = []
        model.respond(self._answer)

    def plan(self, data):
        return {"queries": [f"tower height {len(data['queries']) + number}" for number in range(9)]}

    def list(self, page):
        return {"findings": [page["text"].splitlines()[0]]}

    def weigh(self, pages):
        said = dict.fromkeys(finding for page in pages for finding in page["findings"])
        claims = [{"text": it, "sources": [page["url"] for page in pages if it in page["findings"]]} for it in said]
        return {"claims": claims, "conflicts": [], "gaps": []}

    def write(self, data):
        return " ".join(f"[{claim['text']}]({claim['sources'][0]})" for claim in data["claims"])

    def _answer(self, body):
        prompt = body["messages"][-1]["content"]
        kind = prompt.split()[0].lower()
        self.asked.append(kind)
        answer = getattr(self, kind)(json.loads(prompt.strip().rpartition("\n")[2]))
        return text(answer if isinstance(answer, str) else json.dumps(answer))
