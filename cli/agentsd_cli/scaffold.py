"""Writes a first project from one of the templates in starter/. It never overwrites a file."""

from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from agentsd.contracts.errors import Conflict, NotFound, unknown
from agentsd.manifests.editor import schema_files

_STARTER = Path(__file__).with_name("starter")
_IGNORED = (".env", ".platform/")


class Template(NamedTuple):
    summary: str
    next_steps: tuple[str, ...]
    """What to type once it is applied. The first needs no key."""


TEMPLATES = MappingProxyType(
    {
        "basic": Template(
            "An assistant with memory, and a skill that needs no model",
            (
                "platform run assistant --skill greet --input name=Ada",
                "platform chat assistant  # with a key, such as OPENAI_API_KEY, in .env",
            ),
        ),
        "scheduled": Template(
            "An agent that writes a report each weekday morning",
            ("platform triggers fire morning", "platform triggers next morning", "platform serve --watch"),
        ),
        "webhook": Template(
            "An agent that files the messages that are posted to it",
            (
                """platform triggers fire message '{"text": "It crashes", "topic": "bug"}'""",
                "platform memory list intake",
                'echo "WEBHOOK_SECRET=$(openssl rand -hex 24)" >> .env  # senders give it as a bearer token',
                "platform serve --watch  # takes POST /hooks/message",
            ),
        ),
        "research": Template(
            "An agent that answers from the web, with sources",
            (
                "platform graph research",
                "pip install 'agentsd[web]'",
                "platform chat researcher  # with a key, such as OPENAI_API_KEY, in .env",
            ),
        ),
        "notifier": Template(
            "An agent that tells Slack of each notice once",
            (
                "platform triggers list",
                "platform secrets set SLACK_BOT_TOKEN",
                """platform triggers fire notice '{"id": "hello", "text": "It works."}'""",
                "platform serve --watch",
            ),
        ),
    }
)


def write_project(root: Path, template: str = "basic") -> list[str]:
    if template not in TEMPLATES:
        raise NotFound(f"{unknown('template', template, TEMPLATES)} (`platform init --list` shows them)")
    source = _STARTER / template
    files = {str(path.relative_to(source)): path.read_text("utf-8") for path in sorted(source.rglob("*.yaml"))}
    files |= {
        f"schema/{name}": text for name, text in schema_files().items() if name in ("manifest.json", "platform.json")
    }
    if taken := [name for name in files if (root / name).exists() or (root / name).is_symlink()]:
        raise Conflict(f"{root / taken[0]} already exists, so nothing was written")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    ignore = root / ".gitignore"
    ignored = ignore.read_bytes() if ignore.exists() else b""
    missing = [line for line in map(str.encode, _IGNORED) if line not in ignored.splitlines()]
    if missing:
        ignore.write_bytes(b"\n".join([*([ignored.rstrip(b"\n")] if ignored else []), *missing, b""]))
    return [*files, *[".gitignore"] * bool(missing)]
