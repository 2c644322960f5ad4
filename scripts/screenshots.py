"""Takes a screenshot of each page of the dashboard: python -m scripts.screenshots FOLDER [NAME...]"""

import asyncio
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from agentsd.service.who import acting
from tests.support.browser import chromium, signed_in
from tests.support.history import copy_runs
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import ticket, write_shop


async def seed(project, platform, manifests):
    """Gives the address of each page."""
    await platform.run("reporter", skill="digest")  # the first call of a model is slow
    asked = [await ticket(platform, number, "Which bulb does it take?") for number in (7702, 7705)]
    failed, digest = await ticket(platform, 404, "Hello?"), await platform.run("reporter", skill="digest")
    await copy_runs(platform, [*asked * 9, *[digest] * 4, failed], 900, 2 * 86400)
    project.manifests(manifests := manifests.replace("Be brief and kind.", "Be brief, kind and exact."))
    await platform.apply(await platform.plan())
    await ticket(platform, 404, "Has it shipped?")
    await platform.run("reporter", skill="digest")
    done = await ticket(platform, 7731, "The lamp arrived broken.")
    await platform.waits.decide(done.id, "approve")
    await platform.run("support", "Where is order 7731?", thread="order-7731")
    waiting = await ticket(platform, 7740, "The shade is broken, and the box was wet.")
    await platform.memory.set("support", "refunds/this-week", {"count": 3, "total": 212.4})
    await platform.items.remember("support", "Ada prefers a replacement to a refund.", key="ada")
    await platform.knowledge.index("handbook")
    project.manifests(manifests.replace("approval: required, limit: 20/day", "limit: 50/day").replace("0 9 *", "0 8 *"))
    return {
        "overview": "/",
        "run": f"/ui/runs/{done.id}",
        "waiting": f"/ui/runs/{waiting.id}",
        **{it: f"/ui/{it}" for it in ("agents", "skills", "runs", "approvals", "changes", "knowledge")},
        **{it: f"/ui/{it}" for it in ("deliveries", "timeline", "report")},
        "agent": "/ui/agents/support",
        **{it: f"/ui/agents/support?tab={it}" for it in ("permissions", "logs")},
        "form": "/ui/agents/support?tab=run&skill=handle-ticket",
        "skill": "/ui/skills/handle-ticket",
        "skill-editor": "/ui/skills/handle-ticket/edit",
        "chat": "/ui/chat?agent=support&thread=order-7731",
        "revision": "/ui/changes/2",
        "memory": "/ui/memory?agent=support",
        "items": "/ui/memory?agent=support&tab=items",
        "delivery": f"/ui/deliveries/{(await platform.triggers.deliveries())[0].id}",
        "phone": "/ui/approvals",
    }


async def misspell(page):
    """Has the editor show an error at a field."""
    await page.locator("[data-step=refund]").click()
    await page.locator("#inspector").get_by_label("note", exact=True).fill("{{ inputs.bdy }}")
    await page.locator("[data-step=refund][data-finding=error]").wait_for()


async def main(folder, names):
    with (
        tempfile.TemporaryDirectory() as root,
        closing(Sandbox(Path(root, "shop"))) as project,
        ScriptedModel() as model,
    ):
        manifests = write_shop(project, model, delay=0.3)
        with acting("ada", {}):
            async with hosted(project, manifests) as (platform, api), chromium() as browser:
                pages = await seed(project, platform, manifests)
                api.headers["authorization"] = f"Bearer {(await platform.tokens.create('ada', ['admin'])).secret}"
                async with signed_in(browser, api) as page:
                    for name in names or pages:
                        width, height = {"phone": (390, 640), "skill-editor": (1280, 660)}.get(name, (1360, 860))
                        await page.set_viewport_size({"width": width, "height": height})
                        await page.emulate_media(color_scheme="dark" if name in ("run", "chat") else "light")
                        await page.goto(pages[name])
                        await page.locator("#pending").wait_for()
                        if name == "skill-editor":
                            await misspell(page)
                        await page.screenshot(path=folder / f"{name}.png")
                        if name == "report":
                            await page.pdf(path=folder / "report.pdf")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
