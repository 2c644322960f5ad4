"""The browser and desktop examples, each used from a copy."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.harnesses import connected
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.toolsets import apply

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["browser", "desktop"])
async def test_it_applies_from_its_lock_with_no_warning_and_no_program(project, name, monkeypatch):
    shutil.copytree(EXAMPLES / name, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".platform"))
    monkeypatch.setenv("PATH", "")
    async with project.open() as platform:
        plan = await platform.plan()
        assert plan.warnings == []
        assert (await platform.apply(plan)).number == 1


async def test_the_desktop_gives_only_what_its_settings_list(project, monkeypatch):
    shutil.copytree(EXAMPLES / "desktop", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".platform"))
    for path in ("shared/2026/Invoice May.pdf", "shared/.hidden/invoice.pdf", "private/invoice.pdf"):
        project.write(path, "")
    shared, seen = project.root / "shared", project.root / "seen"
    (shared / "link").symlink_to(project.root / "private")
    program = [sys.executable, "-IS", "-c", f"import os; open({str(seen)!r}, 'w').write(str(os.environ))"]
    project.write("harness/desktop.toml", f"folders = ['{shared}']\napplications.notes = {json.dumps(program)}")
    monkeypatch.setenv("LAPTOP_KEY", "private")
    async with hosted(project) as (platform, api):
        await apply(platform)

        async def call(tool, **arguments):
            run = await platform.tools.call("helper", f"desktop.{tool}", arguments)
            return await platform.waits.decide(run.id, "approve") if tool == "open_application" else run

        async with connected(platform, api.base_url, "desktop", folder=project.root / "harness") as registrations:
            assert registrations == [(["applications", "open_application", "search"], [])]
            found = (await call("search", words="INVOICE")).output
            assert found == {"paths": [str(shared / "2026/Invoice May.pdf")], "complete": True}
            shared.rename(project.root / "moved")
            assert (await call("search", words="invoice")).output == {"paths": [], "complete": False}
            assert "choose from: notes" in (await call("open_application", name="sh")).error
            assert (await call("open_application", name="notes")).output == "opened notes"
            assert "LAPTOP_KEY" not in await eventually(lambda: seen.exists() and seen.read_text())
