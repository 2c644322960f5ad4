"""The monitor and the notifier with their real tools, against servers on loopback."""

import asyncio
import re
import shutil
from pathlib import Path

from aiosmtpd.smtp import SMTP

from tests.support.hosted import hosted
from tests.support.web_api import web_api

EXAMPLES = Path(__file__).parents[2] / "examples"
SENT = {"ok": True, "channel": "C1", "ts": "1"}


def copy(project, example, slack, secrets=""):
    """With no pause between retries."""
    for file in (EXAMPLES / example).glob("agents.d/*.yaml"):
        project.write(f"agents.d/{file.name}", re.sub(r"backoff: \w+", "backoff: 0", file.read_text()))
    shutil.copy(EXAMPLES / example / "platform.yaml", project.root)
    project.write(".env", f"SLACK_BOT_TOKEN=slack-token\n{secrets}")
    return f"{{kind: Toolset, name: slack, extends: slack, http: {{base_url: '{slack.url}'}}}}"


async def test_the_monitor_tells_of_each_change_once(project):
    async with web_api() as site, web_api() as slack:
        manifests = copy(project, "uptime-monitor", slack)
        project.write("platform.yaml", f"vars: {{url: '{site.url}/health', channel: C1}}")
        async with project.applied(manifests) as platform:

            async def check(status):
                for _ in range(1 if status == 200 else 3):
                    site.answer("", status)
                before = len(slack.seen)
                run = await platform.run("monitor", skill="check")
                return run.status, [it.body["text"].split()[-1] for it in slack.seen[before:]]

            assert await check(200) == ("succeeded", [])
            for _ in range(8):
                slack.answer({"ok": False, "error": "not_in_channel"})
            assert await check(500) == ("succeeded", ["down."] * 8)
            slack.answer(SENT)
            assert await check(500) == ("succeeded", ["down."])
            assert await check(500) == ("succeeded", [])
            slack.answer(status=None)
            assert await check(200) == ("waiting", ["up."])
            assert await check(200) == ("succeeded", [])


async def test_the_notifier_reaches_each_channel_once_though_one_is_down_and_the_sender_repeats(project):
    mails = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(envelope.rcpt_tos)
            return "250 OK"

    smtp = await asyncio.get_running_loop().create_server(lambda: SMTP(Inbox(), hostname="mail"), "127.0.0.1", 0)
    async with smtp, web_api() as slack, web_api() as discord:
        mail = f"smtp://127.0.0.1:{smtp.sockets[0].getsockname()[1]}"
        secrets = f"SMTP_URL={mail}\nDISCORD_WEBHOOK_URL={discord.url}/hook\nNOTIFIER_SECRET=long-secret"
        manifests = copy(project, "notifier", slack, secrets)
        manifests += "\n---\n{kind: Toolset, name: email, extends: email, email: {from: bot@example.com, tls: false}}"
        discord.answer({"id": "1", "channel_id": "2"})
        for _ in range(12):
            slack.answer({"ok": False, "error": "not_in_channel"})
        async with hosted(project, manifests) as (platform, api):
            notice = {"json": {"id": 7, "text": "Disk\nfull"}, "headers": {"authorization": "Bearer long-secret"}}
            answers = await asyncio.gather(*(api.post("/hooks/notice", **notice) for _ in range(3)))
            runs = [await platform.runs.finish(it.json()["run"]) for it in answers]
            [failed] = [it for it in runs if it.output != "a repeat"]
            assert "not_in_channel" in failed.error
            slack.answer(SENT)
            assert (await platform.waits.resume(failed.id)).output == "sent"
    assert (len(slack.seen), len(discord.seen), mails) == (13, 1, [["oncall@example.com"]])
