"""The Chromium on PATH, driven by Playwright. It takes long to start, so a module's tests should share one."""

import shutil
from contextlib import asynccontextmanager

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.support.sandbox import PATIENCE

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@asynccontextmanager
async def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program, args=_FLAGS)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    """Import it, and mark the module with `pytest.mark.asyncio(loop_scope="module")`."""
    async with chromium() as launched:
        yield launched


@asynccontextmanager
async def signed_in(browser, api, **options):
    """A page that followed a one-time link to the server of `hosted`. Leaving fails if its console has an error.

    A test that means to cause one takes it out of `page.errors`.
    """
    options = {"viewport": {"width": 1360, "height": 860}} | options
    async with await browser.new_context(base_url=str(api.base_url), **options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = await context.new_page()
        page.errors = []
        page.on("console", lambda message: page.errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        await page.goto((await api.post("/ui/links")).json()["path"])
        await page.locator("nav.side").wait_for()
        yield page
        assert not page.errors, page.errors
