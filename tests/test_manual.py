"""The manual agrees with the code: its links, the commands that it shows, and its limits."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from tests.support.commands import TREE, options

REPOSITORY = Path(__file__).parents[1]
PAGES = sorted(
    page
    for place in ("README.md", "docs/**/*.md", "examples/**/README.md", "sdk/*/README.md")
    for page in REPOSITORY.glob(place)
)
FENCE = re.compile(r"```.*?```", re.DOTALL)
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "minute": 60, "hour": 3600, "day": 86400}


@cache
def text(page):
    return page.read_text("utf-8")


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text(page)))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_each_page_is_in_the_index_and_the_readme():
    manual = set(REPOSITORY.glob("docs/**/*.md"))
    for index in (REPOSITORY / "README.md", REPOSITORY / "docs/README.md"):
        assert manual - {index, *(target for target, _ in links(index))} == set()


def mistake(line):
    """The first word that is no command or option where it stands."""
    command, words = TREE, iter(re.sub(r"""'[^']*'|"[^"]*"|\s[#|&].*""", " ", line).split())
    for word in words:
        option = word.strip("[]").partition("=")[0]
        if option in ("-C", "--env", "--server"):
            next(words, None)
        elif re.match("--?[a-z]", option) and option not in (*options(command), "--help"):
            return word
        elif re.match("[a-z]", word) and hasattr(command, "commands"):
            if word not in command.commands:
                return word
            command = command.commands[word]
    return None


def test_each_command_that_is_shown_exists_with_its_options():
    shown = [
        (page.name, line)
        for page in PAGES
        for part, pattern in (
            ("".join(FENCE.findall(text(page))), r"(?m)(?:^ *|\$ |&& |=\S+ )platform (.*)"),
            (FENCE.sub("", text(page)), r"`platform ([^`]*)`"),
        )
        for line in re.findall(pattern, part)
    ]
    assert len(shown) > 300
    assert mistake("triggers fier") == "fier" and mistake("runs --jsno") == "--jsno"
    assert [(name, line) for name, line in shown if mistake(line)] == []


def constant(module, path):
    """Of a class, a field's default."""
    found = import_module(f"agentsd.{module}")
    for name in path.split("."):
        found = getattr(found() if isinstance(found, type) else found, name)
    return found


def test_each_limit_is_the_one_in_the_code():
    rows = re.findall(r"^\| (?!What \| Limit).*", text(REPOSITORY / "docs/limits.md"), re.MULTILINE)
    assert len(rows) > 50
    for row in rows:
        words, _, sources = row.removesuffix("--> |").partition("<!--")
        amounts = re.findall(rf"(\d[\d,]*)(?: ({'|'.join(UNITS)}))?", words)
        stated = {int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in amounts}
        named = re.findall(r"(\S+):(\S+)", sources)
        actual = {constant(module, name) for module, names in named for name in names.split(",")}
        assert actual and actual <= stated, row
