"""The bundled Toolsets that search Wikipedia, arXiv and GitHub."""

import pytest

from agentsd.contracts.errors import Failure
from tests.support.researching import ENTRY, FEED
from tests.support.web_api import http_tools, web_api


def pointed(name, api):
    return f"{{kind: Toolset, name: {name}, extends: {name}, http: {{base_url: '{api.url}'}}}}"


async def test_arxiv_takes_several_queries_in_one_request_and_gives_papers(project):
    paper = {"title": "On towers", "snippet": "A\n b.", "published": "2020-01-02T00:00:00Z"}
    error = ENTRY.format(**paper | {"url": "http://arxiv.org/api/errors#bad", "snippet": "start must be an integer"})
    async with web_api() as api, http_tools(project, pointed("arxiv", api)) as use:
        api.answer(FEED.format(ENTRY.format(url="http://arxiv.org/abs/2001.00001v2", **paper))).answer(FEED.format(""))
        assert await use("search", queries=["Tall towers", "?", 'wind) OR ti:"x']) == [
            paper | {"url": "https://arxiv.org/abs/2001.00001v2", "snippet": "A b.", "authors": ["A. Writer"]}
        ]
        assert dict(api.seen[0].query) == {
            "search_query": "(all:tall AND all:towers) OR (all:wind AND all:or AND all:ti AND all:x)",
            "max_results": "5",
            "sortBy": "relevance",
        }
        assert await use("search", queries=["nothing"]) == []
        for body, message in ((FEED.format(error), "must be an integer"), ("<html/>", "not an Atom feed")):
            api.answer(body)
            with pytest.raises(Failure, match=message):
                await use("search", queries=["towers"])


async def test_wikipedia_gives_articles_in_order_of_rank_and_names_its_client(project):
    pages = [{"index": index, "title": f"T{index}", "fullurl": "u", "extract": "e"} for index in (2, 1)]
    async with web_api() as api, http_tools(project, pointed("wikipedia", api)) as use:
        api.answer({"query": {"pages": pages}}).answer({"batchcomplete": True})
        assert [it["title"] for it in await use("search", query="a & b")] == ["T1", "T2"]
        assert dict(api.seen[0].query)["gsrsearch"] == "a & b"
        assert api.seen[0].headers["User-Agent"].startswith("agentsd (")
        assert await use("search", query="nothing") == []
        for body, message in (({"error": {"code": "busy", "info": "Too busy"}}, "Too busy"), ("<html/>", "not JSON")):
            api.answer(body)
            with pytest.raises(Failure, match=message):
                await use("search", query="towers")


async def test_github_is_searched_with_no_token(project):
    repo = {"full_name": "a/b", "html_url": "u", "description": None, "pushed_at": None, "stargazers_count": 3}
    async with web_api() as api, http_tools(project, pointed("github_public", api)) as use:
        api.answer({"items": [repo]})
        found = await use("search", query="cron")
    assert found == [{"title": "a/b", "url": "u", "snippet": "", "published": "", "stars": 3}]
    assert (api.seen[0].line, "Authorization" in api.seen[0].headers) == ("GET /search/repositories", False)
