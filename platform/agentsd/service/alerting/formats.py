"""The body of an alert, for each kind of receiver. An error may quote anyone, so none of it is ever markup."""

import html

import msgspec

from agentsd.contracts.values import JsonObject
from agentsd.manifests.alert import Format
from agentsd.service.alerting.notices import Notice

_SLACK_LIMIT = 3000
_DISCORD_LIMIT = 2000
_SUPPRESS_EMBEDS = 1 << 2


def body_of(notice: Notice, kind: Format, project: str, environment: str) -> JsonObject:
    if kind == "plain":
        return {"project": project, "environment": environment, **msgspec.to_builtins(notice)}
    text = f"[{project}, {environment}] {notice.text}" + (f"\nNext: {notice.remedy}" if notice.remedy else "")
    return _slack(text) if kind == "slack" else _discord(text)


def _slack(text: str) -> JsonObject:
    """Slack shows the block, in which nothing is a link. `text` is for notifications, and for its imitators."""
    escaped = html.escape(text, quote=False)[:_SLACK_LIMIT]
    return {
        "text": escaped.replace("@", "@\u200b"),
        "blocks": [{"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": False}}],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _discord(text: str) -> JsonObject:
    """A code block holds no links or mentions. Its length is counted in UTF-16."""
    room = _DISCORD_LIMIT - len("```\n\n```")
    fitted = text.replace("`", "'").encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
    return {"content": f"```\n{fitted}\n```", "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}
