"""Whatever is done to a manifest, the answer is a revision or diagnostics."""

import random

import pytest

from agentsd.compiler.revision import Revision
from agentsd.manifests.diagnostics import ProjectError
from agentsd.reconciler.project import Project
from tests.compiler.samples import SAMPLES, SETTINGS, write_surroundings
from tests.support.effort import cases
from tests.support.mutations import mutate_structure, mutate_text

ROUNDS = cases(15)


@pytest.mark.parametrize("mutate", [mutate_text, mutate_structure])
@pytest.mark.parametrize("name", ["triage", "digest", "team", "settings"])
async def test_no_mutated_manifest_causes_a_traceback(project, name, mutate):
    write_surroundings(project)
    project.manifests(SAMPLES.get(name, SAMPLES["digest"]))
    async with project.open() as platform:
        await platform.revisions.lock()
    target = project.root / ("platform.yaml" if name == "settings" else "agents.d/main.yaml")
    reader, refused = Project(project.root), 0
    for seed in range(ROUNDS):
        target.write_text(mutate(SAMPLES.get(name, SETTINGS), random.Random(f"{name}{seed}")), "utf-8")
        try:
            revision = reader.compile().revision
        except ProjectError as error:
            refused += 1
            assert str(error).encode()
            for found in error.diagnostics:
                assert 1 <= found.line <= (project.root / found.file).read_text("utf-8").count("\n") + 1
        else:
            stored = Revision.from_json(revision.to_json())
            assert stored.digest == revision.digest
            for kind in ("agents", "skills", "triggers", "grants", "models"):
                assert dict(getattr(stored, kind)) == dict(getattr(revision, kind))
    assert refused > ROUNDS / 5
