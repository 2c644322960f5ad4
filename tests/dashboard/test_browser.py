"""The dashboard in Chromium. The tests share one browser and one server, and fail on any error in the console."""

import asyncio
import json
import re
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
import pytest_asyncio
from playwright.async_api import expect

from agentsd.memory.items import remember
from tests.support.authoring import GREETER, PATH, drafting
from tests.support.browser import browser as browser
from tests.support.browser import signed_in
from tests.support.hosted import hosted
from tests.support.sandbox import PATIENCE, Sandbox, eventually
from tests.support.scripted_model import Reply, ScriptedModel
from tests.support.shop import TOOLS, ticket, write_shop

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "<img src=x onerror=alert(1)>"
CHARGE = """
    @tool
    async def charge(number: int) -> str:
        if log(f"charged {number}") == 1:
            raise OutcomeUnknown("the bank hung up")
        return "paid"
"""
CASHIER = "---\n{kind: Agent, name: till, grants: [{allow: t.charge}]}\n"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    project = Sandbox(folder / "project")
    with pytest.MonkeyPatch.context() as patch, ScriptedModel() as model:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        manifests = write_shop(project, model) + CASHIER
        project.tools(TOOLS + CHARGE)
        async with hosted(project, manifests) as (platform, api):
            yield SimpleNamespace(project=project, model=model, platform=platform, api=api)


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, served):
    async with signed_in(browser, served.api) as opened:
        yield opened


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def test_signing_in_by_link_and_by_token_and_getting_about_by_keyboard(page, served):
    assert "link" not in page.url
    assert await page.evaluate("document.cookie") == ""
    await press(page, "Theme")
    await press(page, "Sign out")
    await page.locator("#token").wait_for()
    await page.goto("/ui/skills")
    await page.fill("#token", "wrong")
    await press(page, "Sign in")
    await expect(page.get_by_role("alert")).to_contain_text("unknown")
    assert ["401" in it for it in page.errors] == [True] * 3
    page.errors.clear()

    await page.fill("#token", (await served.platform.tokens.create("ada", ["read"])).secret)
    await press(page, "Sign in")
    await expect(page.locator("h1")).to_have_text("Skills")
    await expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    await page.wait_for_load_state()
    await page.keyboard.type("ga")
    await page.wait_for_url("**/ui/agents")
    await page.keyboard.type("jj\n")
    await expect(page.locator("h1")).to_have_text("support")

    await page.goto("/ui/runs")
    await page.keyboard.press("/")
    for agent in ("reporter", "support"):
        await page.keyboard.press("ArrowDown")
        await page.wait_for_url(re.compile(f"agent={agent}"))
        await expect(page.get_by_label("Any agent")).to_be_focused()
    await page.keyboard.press("Escape")
    await page.keyboard.type("gs")
    await page.wait_for_url("**/ui/skills")


async def test_a_run_started_from_its_form_lights_up_and_is_approved_on_a_phone(page, served):
    hold = served.project.write("hold", "")
    await page.goto("/ui/agents/support?tab=run&skill=handle-ticket")
    await page.get_by_label("number").fill("9007199254740993")
    await page.get_by_label("body").fill(f"broken {MARKUP}")
    await press(page, "Run")
    await expect(page.locator("[data-step=parcel]")).to_have_class("node running")
    await expect(page.locator("[data-step=reply]")).to_have_class("node pending")
    await page.locator("summary", has_text="t.order").click()
    hold.unlink()
    await expect(page.locator("[data-step=refund]")).to_have_class("node waiting")
    await expect(page.locator("details[open]")).to_contain_text("Walnut desk lamp")

    phone = await page.context.new_page()
    await phone.set_viewport_size({"width": 360, "height": 640})
    await phone.goto("/ui/approvals")
    await expect(phone.locator(".wait pre")).to_contain_text(f'"note": "broken {MARKUP}"')
    assert await phone.evaluate("document.documentElement.scrollWidth") == 360
    await press(phone, "Approve")
    await expect(phone.locator("#inbox")).to_contain_text("Nothing waits for you")
    await phone.close()

    await expect(page.locator("#status")).to_have_text("succeeded")
    await expect(page.locator("[data-step=reply]")).to_have_class("node succeeded")
    assert served.project.ledger == ["refunded 9007199254740993"]


async def test_a_run_is_cancelled_and_rerun_and_its_delivery_replayed(page, served):
    run = await ticket(served.platform, 1, "broken")
    await page.goto(f"/ui/runs/{run.id}")
    for button in ("Cancel", "Confirm", "Rerun", "Confirm"):
        await press(page, button)
    await expect(page.locator("#status")).to_have_text("waiting")
    assert run.id not in page.url
    assert (await served.platform.runs.get(run.id)).status == "cancelled"

    [delivery] = await served.platform.triggers.deliveries("new-ticket")
    await page.goto(f"/ui/deliveries/{delivery.id}")
    for button in ("Replay", "Confirm"):
        await press(page, button)
    await expect(page.locator("#deliveries tbody tr")).to_have_count(2)


async def test_a_chat_shows_calls_as_they_happen_and_goes_on_after_an_approval(page, served):
    await eventually(lambda: not served.platform.core.engine.active)
    served.model.call(("t_order", {"number": 5}), ("t_refund", {"number": 5, "amount": 1}))
    served.model.say(f"Done. {MARKUP}")
    await page.goto("/ui/chat?agent=support")
    await page.get_by_label("Message").fill("Refund order 5")
    await page.keyboard.press("Enter")
    await expect(page.locator("#saying .used").first).to_contain_text("t.order succeeded")
    await page.get_by_role("button", name="Approve").wait_for()
    await page.goto(page.url.partition("&run=")[0])  # as from the list of conversations
    await expect(page.locator("#saying .bubble")).to_have_text(["Refund order 5"])
    await press(page, "Approve")
    await expect(page.locator("#said .bubble")).to_have_text(["Refund order 5", f"Done. {MARKUP}"])
    await expect(page.locator("#saying")).to_have_text("")
    await expect(page.locator("#said .used code")).to_have_text(["t.order", "t.refund"])

    drafting(served.model, {PATH: GREETER})
    await page.get_by_label("Agent").select_option("@host")
    await page.wait_for_url(re.compile("host"))
    await page.get_by_label("Message").fill("Draft a greeter")
    await press(page, "Send")
    await expect(page.locator("#said .bubble").last).to_have_text("Drafted.")
    await expect(page.locator("#asked #permissions")).to_contain_text("memory.set")
    for button in ("Accept", "Confirm"):
        await press(page, button)
    await page.wait_for_url("**/ui/changes")
    assert (served.project.root / PATH).read_text() == GREETER
    (served.project.root / PATH).unlink()


async def test_a_reply_is_shown_while_it_is_written_and_again_after_a_reload(page, served):
    await eventually(lambda: not served.platform.core.engine.active)
    pieces = ["Grüße 🙂", "\n\ndata: ", MARKUP]
    chunks = [json.dumps({"choices": [{"index": 0, "delta": {"content": it}}]}) for it in pieces]
    served.model.queue(Reply(body=[f"data: {it}\n\n" for it in chunks], linger=PATIENCE))
    await page.goto("/ui/chat?agent=support")
    await page.get_by_label("Message").fill("Greet me")
    await press(page, "Send")
    await expect(page.locator("#saying .bubble")).to_have_text(["Greet me", "".join(pieces)])
    await page.reload()
    await expect(page.locator("#saying .bubble")).to_have_text(["Greet me", "".join(pieces)])
    await press(page, "Stop")
    await expect(page.get_by_role("button", name="Send")).to_be_enabled()
    assert (await served.platform.runs.list("support", limit=1))[0].status == "cancelled"


async def test_a_failed_run_is_resumed(page, served):
    await eventually(lambda: not served.platform.core.engine.active)
    served.model.fail(400, "out of credit")
    run = await served.platform.run("reporter", skill="digest")
    await page.goto(f"/ui/runs/{run.id}")
    await expect(page.locator("#error")).to_contain_text("out of credit")
    await press(page, "Resume")
    await expect(page.locator("#status")).to_have_text("succeeded")
    await expect(page.locator("#ends")).to_contain_text("41 tickets")
    await expect(page.locator("#error")).to_have_count(0)


async def test_a_write_whose_outcome_is_unknown_is_skipped_or_made_again(page, served):
    for number, button, made in ((1, "It happened: skip it", 1), (2, "It did not: call again", 2)):
        run = await served.platform.tools.call("till", "t.charge", {"number": number})
        await page.goto(f"/ui/runs/{run.id}")
        await expect(page.locator("article.wait")).to_contain_text(
            re.compile("outcome unknown.*the bank hung up", re.S)
        )
        await press(page, button)
        await expect(page.locator("#status")).to_have_text("succeeded")
        assert served.project.ledger.count(f"charged {number}") == made


async def test_a_question_is_answered_by_a_choice_or_in_words(page, served):
    arguments = ({"question": "Which?", "choices": ["Oak", MARKUP]}, {"question": "Why?"})
    runs = [await served.platform.tools.call("support", "human.ask", it) for it in arguments]
    await page.goto("/ui/approvals")
    await page.get_by_label("Answer").fill("It is sturdy")
    await press(page, MARKUP)
    await expect(page.locator("#inbox")).not_to_contain_text("Which?")
    await page.get_by_label("Answer").press("Enter")
    await expect(page.locator("#inbox")).not_to_contain_text("Why?")
    assert [(await served.platform.runs.finish(it.id)).output for it in runs] == [MARKUP, "It is sturdy"]


async def test_a_value_is_set_edited_and_deleted(page, served):
    await page.goto("/ui/memory?agent=support&user=ada")
    await page.get_by_label("Key", exact=True).fill("a/b?c")
    await page.get_by_label("Value", exact=True).fill('{"n": 1}')
    await press(page, "Set")
    await page.locator(".entry summary").click()
    await page.locator(".entry textarea").fill("[2]")
    await press(page, "Save")
    await expect(page.locator(".entry summary")).to_contain_text("[2]")
    assert await served.platform.memory.get("support", "a/b?c", user="ada") == [2]
    await page.locator(".entry summary").click()
    for button in ("Delete", "Confirm"):
        await press(page, button)
    await expect(page.locator("#values")).to_contain_text("No values here")


async def test_a_note_is_added_edited_and_forgotten_and_is_shared_only_after_asking(page, served):
    async def notes():
        return [(it.user, it.text) for it in (await served.platform.items.list("reporter", kind="note")).items]

    async def edit(text):
        await page.locator(".entry summary").click()
        await page.get_by_label("The note").fill(text)
        await press(page, "Save")

    await page.goto("/ui/memory?agent=reporter&tab=items&user=ada")
    await page.get_by_label("Key", exact=True).fill("wood")
    await page.get_by_label("Note", exact=True).fill("Likes oak")
    await press(page, "Remember")
    await edit(f"Likes {MARKUP}")
    await expect(page.locator(".entry summary")).to_contain_text(f"Likes {MARKUP}")
    assert await notes() == [("ada", f"Likes {MARKUP}")]
    await page.locator(".entry summary").click()
    for button in ("Forget", "Confirm"):
        await press(page, button)
    await expect(page.locator("#items")).to_contain_text("Nothing here")

    core = served.platform.core
    remember(lambda *event: core.record(*event, agent="reporter"), "Margins are thin", user=None, key="margins")
    await core.store.acknowledged()
    await page.goto("/ui/memory?agent=reporter&tab=items")
    await edit("Margins are fine")
    await expect(page.locator(".entry summary")).to_contain_text("Margins are fine")
    assert not (await served.platform.items.search("reporter", "margins", user="ada")).hits


async def test_a_document_is_added_left_out_of_searches_and_deleted(page, served):
    path = "notes/50% off?#.md"
    await page.goto("/ui/knowledge")
    await page.get_by_label("Path").fill(path)
    await page.get_by_label("Content").fill("# Sale\n\nZeppelins are half price.")
    await press(page, "Save")
    await page.get_by_role("link", name=path).click()
    await expect(page.locator("#knowledge .prose")).to_contain_text("Zeppelins")
    assert (await served.platform.knowledge.search("handbook", "zeppelins"))[0].path == path
    for button in ("Leave out", "Confirm"):
        await press(page, button)
    await expect(page.locator("#knowledge")).to_contain_text("No passages")
    assert path not in [it.path for it in await served.platform.knowledge.search("handbook", "zeppelins")]
    await page.go_back()
    for button in ("Delete", "Confirm"):
        await press(page, button)
    await expect(page.locator("#knowledge tbody a")).to_have_text(["handbook/refunds.md"])


async def test_an_export_and_a_long_value_are_downloaded(page, served):
    async def saved(name):
        async with page.expect_download() as started:
            await page.get_by_role("link", name=name).click()
        file = await started.value
        return file.suggested_filename, (await file.path()).read_bytes()

    run = await served.platform.run("reporter", "long " * 1000)
    await page.goto("/ui/runs?agent=reporter")
    assert await saved("CSV") == ("runs.csv", (await served.api.get("/ui/export/runs.csv?agent=reporter")).content)
    await page.goto(f"/ui/runs/{run.id}")
    name, content = await saved("Download all")
    assert (name, json.loads(content)["message"]) == ("task.json", "long " * 1000)


async def test_a_server_on_another_port_gets_the_cookie_and_can_read_nothing_with_it(page, served):
    cookies = []

    async def neighbour(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError):
            cookies.extend(re.findall("Cookie: (.*)\r", (await reader.readuntil(b"\r\n\r\n")).decode()))
            writer.write(b"HTTP/1.0 200 OK\r\n\r\nHello")

    async with await asyncio.start_server(neighbour, "127.0.0.1") as server, await page.context.new_page() as tab:
        await tab.goto(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
    stolen = {"authorization": "", "cookie": cookies[0]}
    assert (await served.api.get("/api/v1/agents", headers=stolen)).status_code == 401
    assert "support" not in (await served.api.get("/ui/agents", headers=stolen)).text
    await page.goto("/ui/agents")
    await expect(page.locator("main")).to_contain_text("support")


async def test_an_address_keeps_its_fragment_and_follows_a_redirect_and_an_export_is_saved(page, served):
    run = await ticket(served.platform, 3, "Hello")
    await page.set_viewport_size({"width": 800, "height": 300})
    await page.goto(f"/ui/runs/{run.id}#ends")
    await expect(page.locator("#ends:target")).to_be_in_viewport()
    await page.goto("/ui/")
    await page.wait_for_url(re.compile(r"\d/$"))
    async with page.expect_download() as started:
        await page.goto("/ui/export/runs.json")
    assert run.id in (await (await started.value).path()).read_text()


async def test_the_plan_that_was_shown_is_applied_and_then_rolled_back(page, served):
    file = served.project.root / "agents.d/main.yaml"
    file.write_text(file.read_text().replace("approval: required, ", ""))
    await page.goto("/ui/changes")
    await expect(page.locator("#permissions")).to_contain_text("no longer needs approval")
    file.write_text(file.read_text().replace("Be brief", "Be unreviewed"))
    for button in ("Apply this plan", "Confirm"):
        await press(page, button)
    await page.get_by_role("link", name="Revision 2").wait_for()
    assert "unreviewed" not in (await served.platform.revisions.get()).revision.agents["support"].instructions

    await page.get_by_role("link", name="Roll back…").click()
    await page.wait_for_url("**/rollback")
    for button in ("Roll back", "Confirm"):
        await press(page, button)
    await page.get_by_role("link", name="Revision 3").wait_for()
    third, second, first = await served.platform.revisions.history()
    assert third.digest == first.digest != second.digest
    assert third.how == "rollback to 1"
