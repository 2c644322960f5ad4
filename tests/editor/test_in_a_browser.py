"""The editor as a person uses it."""

import re

from playwright.async_api import expect

from tests.support.browser import chromium, signed_in
from tests.support.hosted import hosted


async def test_a_step_is_dragged_in_connected_filled_in_and_saved_with_the_comments_kept(project, triage):
    before = triage.read_text()
    async with chromium() as browser, hosted(project) as (platform, api), signed_in(browser, api) as page:
        page.errors.clear()  # the sign-in page is served with a 401
        await page.goto("/ui/skills/triage/edit")
        step, form = lambda name: page.locator(f"[data-step={name}]"), page.locator("#inspector")
        await expect(page.locator("#problems")).to_have_text("No problems")

        await page.locator("#palette [data-kind=tool]").drag_to(
            page.locator("#canvas"), target_position={"x": 9, "y": 9}
        )
        await expect(step("call")).to_have_attribute("data-finding", "error")
        await step("remember").locator(".ed-port").drag_to(step("call"))
        await expect(form.get_by_role("button", name="Disconnect remember")).to_be_visible()

        await form.get_by_label("tool", exact=True).fill("time.sleep")
        duration = form.get_by_label("duration", exact=True)
        await duration.fill("{{ inputs.pause }}<b>")
        await expect(duration).to_have_accessible_description(re.compile("pause"))
        await duration.fill("30s")
        await expect(page.locator("#problems")).to_have_text("No problems")
        await expect(step("call")).to_have_attribute("data-finding", "")

        await step("escalate").press("Delete")
        await expect(step("escalate")).to_have_count(0)
        await page.keyboard.press("Control+z")
        await expect(step("escalate")).to_have_count(1)
        await expect(page.locator(".ed-link.reads .cut")).to_have_count(0)
        assert not await page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

        await page.keyboard.press("Control+s")
        await expect(page.locator("#proposal h2")).to_contain_text(["Permissions", "Manifests", "skills.d/triage.yaml"])
        assert triage.read_text() == before
        await page.get_by_role("button", name="Save the file").click()
        await expect(page.locator("#unsaved")).to_be_hidden()
        added = "\n  call:\n    tool: time.sleep\n    after: [remember]\n    with:\n      duration: 30s\n"
        assert triage.read_text() == before.replace("output:", f"{added}output:")
        assert await platform.core.live() is None

        await page.goto("/ui/editor")
        await page.keyboard.type("fresh\n")
        await expect(page.locator("#problems")).to_contain_text("steps")
        await page.locator("#palette [data-kind=value]").press("Enter")
        await expect(form.get_by_label("value", exact=True)).to_be_focused()
        await page.keyboard.type('{"n": 1}')
        await page.keyboard.press("Control+s")
        await page.get_by_role("button", name="Save the file").press("Enter")
        await expect(page.locator("#unsaved")).to_be_hidden()
        written = triage.with_name("fresh.yaml").read_text()
        assert written == "kind: Skill\nname: fresh\nsteps:\n  shape:\n    value:\n      n: 1\n"
