import gc
import os
from pathlib import Path

import pytest
from hypothesis import is_hypothesis_test, settings

from agentsd_cli.garbage import collect_rarely
from tests.support import forking, shortcuts
from tests.support.effort import cases
from tests.support.sandbox import Sandbox
from tests.support.scripted_model import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=cases(50))
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--cold", action="store_true", help="take none of the shortcuts in tests/support/shortcuts.py")


def pytest_configure(config):
    collect_rarely()
    if not config.getoption("--cold"):
        shortcuts.take()
        forking.address = getattr(config, "workerinput", {}).get("forks")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    if forking.enabled:
        node.workerinput["forks"] = forking.parent()


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test often waits for a timer or the disk."""
    return (yield) + 1


def pytest_collection_modifyitems(items):
    """A worker that has run out takes tests from the end of another's share, so those at the start stay together.

    There go the long ones, which must not be left for last, and those that have a slow start in common: the import
    of litellm, or hypothesis reading each loaded module for constants.
    """
    here = Path(__file__).parent
    items.sort(key=lambda it: it.path.parent not in (here, here / "models") and not is_hypothesis_test(it.obj))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all that the tests import


def pytest_sessionfinish():
    gc.collect()
    gc.freeze()  # pytest would collect five times more, and xdist interrupts a worker that is slow to end


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"skipped, which is not allowed here: {report.longrepr}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _no_real_providers():
    """No test may reach a hosted model with the keys of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.endswith(("_API_KEY", "_BASE_URL", "_API_BASE")) or name.startswith(("OLLAMA_", "PLATFORM_")):
                patch.delenv(name)
        # Each project has a cache folder of its own, and would download the embedding model again.
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(cache / "huggingface"))
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project folder. Any process that a test starts through it is ended afterwards."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    sandbox = Sandbox(tmp_path / "project")
    yield sandbox
    sandbox.close()


@pytest.fixture
def model(project):
    """A scripted model on loopback, declared as the project's default."""
    with ScriptedModel() as scripted:
        project.write(
            "agents.d/default-model.yaml",
            f"{{kind: Model, name: default, model: openai/scripted, base_url: '{scripted.url}'}}",
        )
        yield scripted


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    """Temporal's real server, which the tests of one process share."""
    from tests.support.cluster import Temporal

    with Temporal(tmp_path_factory.mktemp("temporal")) as started:
        yield started
