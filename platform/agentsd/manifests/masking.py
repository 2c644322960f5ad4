"""Stars out what looks like a pasted credential. Lengths are kept, so that carets still line up."""

import re

_WORD = re.compile(r"[\w-]{12,}", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_KNOWN_FORM = re.compile(
    r"(sk|rk|gsk|xai|hf|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|whsec)[_-].*([A-Z\d]|[a-z]{16}).*"
    r"|(AKIA|ASIA|AIza)\w{12}.*|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}"
)
_CREDENTIAL = r"secrets?|(?:api|access|private|secret)[_-]?key|token|password|passwd|authorization"
_FIELD = re.compile(
    rf"""(?i:{_CREDENTIAL})["']?\s*[:=]\s*("[^"]*"|'[^']*'|\[[^\]]*\]|(?:(?!,\s|\s#|\}}+(?:[\s,]|$)).)+)"""
    r"|://[^\s/:@]*:([^\s/]+)@|https?://([^\s/:@]+)@"
)
_QUERY = re.compile(r"""https?://[^\s?{]{1,500}+\?([^\s"'{}]++)(?!\{)""")
"""Of a URL, unless it holds a template."""
_SECRET_NAME = r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z_]+"
_HARMLESS = re.compile(rf"(?:(?:Bearer|Basic|token) )?\{{[{{%].*|\{{\w+:.*|string|null|true|false|{_SECRET_NAME}|")


def names_a_credential(key: str | int) -> bool:
    return bool(re.search(f"(?i:{_CREDENTIAL})$", str(key)))


def credentials(line: str) -> list[tuple[int, int]]:
    """Where a line gives a value to a key such as `password`, unless it is a template, a type or a secret's name."""
    found = []
    for match in _FIELD.finditer(line):
        start, end = match.span(match.lastindex or 0)
        value = line[start:end]
        parts = value.strip("[]").split(",") if value.startswith("[") else [value]
        if not all(_HARMLESS.fullmatch(part.strip("\"' ")) for part in parts):
            found.append((start, end))
    return found


def hide_credentials(line: str) -> str:
    for start, end in credentials(line):
        line = line[:start] + "*" * (end - start) + line[end:]
    return hide_keys(_QUERY.sub(lambda url: url[0].removesuffix(url[1]) + "*" * len(url[1]), line))


def hide_keys(text: str) -> str:
    """The text without the words that look like API keys, wherever they stand."""
    return _WORD.sub(lambda word: "*" * len(word[0]) if _is_key(word[0]) else word[0], text)


def _is_key(word: str) -> bool:
    return bool(_KNOWN_FORM.fullmatch(word[:200])) or (len(word) >= 20 and any(map(_is_random, _RUN.findall(word))))


def _is_random(run: str) -> bool:
    """Names change case or turn to digits once in a word, and random text does so every other character."""
    if len(run) >= 40 or len(re.findall(r"\d[A-Za-z]", run)) >= (2 if len(run) < 24 else 1):
        return True
    return len(run) / len(_SYLLABLE.findall(run)) < (3 if len(run) < 32 else 4)
