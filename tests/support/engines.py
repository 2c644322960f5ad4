"""Fixtures that run a module's tests on both engines. Import `project` and `temporal` into its conftest.py."""

import pytest

from tests.support.cluster import Cluster, Temporal


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    with Temporal(tmp_path_factory.mktemp("temporal")) as started:
        yield started


@pytest.fixture(params=["embedded", "temporal"])
def project(request, project):
    if request.param == "temporal":
        project.close()
        project.root.rmdir()
        project = Cluster(project.root, request.getfixturevalue("temporal"))
    yield project
    project.close()
