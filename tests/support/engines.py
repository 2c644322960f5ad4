"""Fixtures that run a module's tests on both engines. Import `project` into its conftest.py."""

import pytest

from tests.support.cluster import Cluster
from tests.support.sandbox import eventually

on_one_machine = pytest.mark.parametrize("project", ["embedded"], indirect=True)
"""For what only commands do, which execute their own runs where there is no server."""


@pytest.fixture(params=["embedded", "temporal"])
def project(request, project):
    if request.param == "temporal":
        project.root.rmdir()
        project = Cluster(project.root, request.getfixturevalue("temporal"), "?takeover=3s")
    yield project
    project.close()


def staff(project, workers=1):
    """Call it before `platform run`. A cluster needs its processes, and one machine needs nothing."""
    return project.serve(workers=workers) if isinstance(project, Cluster) else None


async def all_ended(platform):
    """Wait for the runs in the background too."""

    async def quiet():
        return not any(run.status in ("queued", "running") for run in await platform.runs.list())

    await eventually(quiet)


on_temporal = pytest.mark.parametrize("project", ["temporal"], indirect=True)
