"""A Toolset's `web`."""

from typing import Literal

from pydantic import Field

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.address import Address
from agentsd.manifests.sources.source import Source

_SEARCH = object_schema(
    {
        "query": field("string", "What to search for.", minLength=1, maxLength=500),
        "limit": field("integer", "The most results to give.", minimum=1, maximum=25, default=8),
        "within": field("string", "Only what is no older than this.", enum=["day", "week", "month", "year"]),
    },
    optional=("within",),
)
_RESULT = {
    "title": field("string", "The page's title."),
    "url": field("string", "Its address."),
    "snippet": field("string", "A passage from it."),
}
_STORY = _RESULT | {
    "source": field("string", "Who published it, if that is known."),
    "published": field("string", "When, if that is known."),
}
_FETCH = object_schema(
    {
        "url": field("string", "The full http or https URL.", format="uri"),
        "offset": field("integer", "How many characters to skip: the `next` of the part before.", minimum=0, default=0),
        "limit": field("integer", "The most characters to give.", minimum=1, maximum=1_000_000, default=20_000),
    }
)
_PAGE = object_schema(
    {
        "url": field("string", "The page's address, after redirects."),
        "title": field("string", "Its title, if it has one."),
        "text": field("string", "This part of its text, in Markdown."),
        "length": field("integer", "How many characters the whole text has."),
        "next": {"type": ["integer", "null"], "description": "The `offset` of the next part. It is null on the last."},
    }
)


class WebSource(Source):
    """The web, with the tools `search`, `news` and `fetch`."""

    searxng: Address | None = Field(None, description="A SearXNG server to search with, in place of ddgs.")
    region: str = Field("us-en", pattern=r"^[a-z]{2}-[a-z]{2}$", description="The country and language of results.")
    safe_search: Literal["off", "moderate", "strict"] = Field(
        "moderate", description="How much adult matter is hidden."
    )

    def specs(self, toolset: str) -> list[ToolSpec]:
        return [
            ToolSpec(
                name=f"{toolset}.search",
                description="Search the web.",
                effect="read",
                input=_SEARCH,
                output=field("array", "The results, best first.", items=object_schema(_RESULT)),
            ),
            ToolSpec(
                name=f"{toolset}.news",
                description="Search the news.",
                effect="read",
                input=_SEARCH,
                output=field("array", "The stories, best first.", items=object_schema(_STORY)),
            ),
            ToolSpec(
                name=f"{toolset}.fetch",
                description="Read a web page, a PDF or an Office file as Markdown. A long one comes in parts.",
                effect="read",
                input=_FETCH,
                output=_PAGE,
            ),
        ]

    def destination(self) -> str:
        return self.searxng or "public search engines"
