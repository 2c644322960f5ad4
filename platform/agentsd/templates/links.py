"""The filters that read URLs, and the one that takes links out of Markdown."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from agentsd.contracts.taming import brief
from agentsd.contracts.values import Json, JsonObject, encode

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LONGEST_HOST = 253
_TRACKING = re.compile(r"utm_\w*|fbclid|gclid|dclid|msclkid|yclid|igshid|mc_cid|mc_eid|ref_src", re.IGNORECASE)
_REMOVED = "(link removed)"

# Every repeat is possessive and ends where another match could start, so the work is linear.
_TARGET = r"(?:[^\s()<>]++|\([^\s()<>]*+\))"
_INLINE = re.compile(
    rf"""!?\[(?P<label>(?:[^\[\]]++|\[[^\[\]]*+\])*+)\]\(\s*+<?(?P<target>{_TARGET}++)>?(?:\s++"[^"]*+")?\s*+\)"""
)
_ADDRESS = re.compile(
    r"(?P<angled>(?<=<)[a-z]{1,16}://[^\s<>]++(?=>))"
    rf"|(?P<lead>(?:\]\(|^ {{0,3}}\[[^\[\]\n]++\]:)\s*+<?)(?P<target>{_TARGET}++)"
    r"|(?:[a-z]{1,16}://|(?<![a-z/])//(?=[\w-]++\.)|(?<![a-z])www\.)(?:[^\s()<>\[\]\"`]++|\([^\s()<>]*+\))++",
    re.IGNORECASE | re.MULTILINE,
)
_LEADS_SOMEWHERE = re.compile(r"[:/.&]")


def _split(url: str) -> tuple[SplitResult, str, int | None]:
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme and parts.hostname and len(parts.hostname) <= _LONGEST_HOST:
            return parts, parts.hostname.rstrip("."), parts.port
    raise ValueError(f"expected a URL with a scheme and a host, but got {brief(encode(url), 60)}")


def url_parts(url: str) -> JsonObject:
    parts, host, port = _split(url)
    labels = host.split(".")
    return {
        "scheme": parts.scheme,
        "host": host,
        "site": _site(parts.scheme, host, port),
        "port": port or _DEFAULT_PORTS.get(parts.scheme),
        "path": parts.path,
        "query": dict(parse_qsl(parts.query, keep_blank_values=True)),
        "fragment": parts.fragment,
        "domains": [".".join(labels[start:]) for start in range(len(labels))],
    }


def url_key(url: str) -> str:
    """What the spellings of one page's address have in common."""
    parts, host, port = _split(url)
    path = "/".join(quote(unquote(it, "latin-1").encode("latin-1"), safe="") for it in _escaped(parts.path).split("/"))
    pairs = parse_qsl(_escaped(parts.query), keep_blank_values=True, encoding="latin-1")
    query = urlencode(sorted(pair for pair in pairs if not _TRACKING.fullmatch(pair[0])), encoding="latin-1")
    return _site(parts.scheme, host, port) + path.rstrip("/") + (f"?{query}" if query else "")


def _site(scheme: str, host: str, port: int | None) -> str:
    return host.removeprefix("www.") + ("" if port in (None, _DEFAULT_PORTS.get(scheme)) else f":{port}")


def _escaped(text: str) -> str:
    """In ASCII, so that its escapes can be compared as bytes, whatever encoding they stand for."""
    return quote(text, safe="%/&=+")


def keep_links(text: str, urls: Json) -> str:
    """The Markdown with no link but to these URLs, each spelt as it is given. An image becomes a link."""
    if not isinstance(urls, list) or not all(isinstance(url, str) for url in urls):
        raise ValueError("expected a list of the URLs to keep")
    known = {url_key(url): quote(url, safe="%/:?#@!$&'()*+,;=") for url in urls}

    def allowed(url: str) -> str | None:
        with suppress(ValueError):
            return known.get(url_key(url))
        return None

    def inline(link: re.Match[str]) -> str:
        if not _LEADS_SOMEWHERE.search(link["target"]):  # code, such as `handlers[0](event)`
            return link[0]
        return f"[{link['label']}]({url})" if (url := allowed(link["target"])) else link["label"]

    def address(found: re.Match[str]) -> str:
        if found["lead"]:
            is_prose = not _LEADS_SOMEWHERE.search(found["target"])
            return found[0] if is_prose else found["lead"] + (allowed(found["target"]) or _REMOVED)
        # Punctuation at the end of a bare address is most likely the sentence's.
        bare = found["angled"] or found[0].rstrip(".,;:!?*_~'")
        if url := allowed(bare):
            return url + found[0][len(bare) :]
        return allowed(found[0]) or _REMOVED + found[0][len(bare) :]

    # Addresses go second, since dropping a link joins the text on its two sides.
    return _ADDRESS.sub(address, _INLINE.sub(inline, text))
