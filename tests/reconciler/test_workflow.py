"""The example workflow for pull requests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.reconciler.plans import agent

WORKFLOW = Path(__file__).parents[2] / "examples/pull-request-workflow/plan.yml"


@pytest.fixture
def scripts():
    steps = YAML(typ="safe", pure=True).load(WORKFLOW)["jobs"]["plan"]["steps"]
    return {step["name"]: step["run"] for step in steps if "run" in step}


def test_nothing_is_interpolated_into_a_shell_command(scripts):
    assert [name for name, script in scripts.items() if "${{" in script] == []


def test_the_plan_step_writes_the_comment_and_fails_until_the_diff_is_accepted(project, scripts, tmp_path):
    def step(accepted):
        (tmp_path / "accepted").write_text(accepted)
        variables = {"RUNNER_TEMP": str(tmp_path), "PROJECT": str(project.root), "BASE": "main"}
        variables |= {"PLATFORM_ENV": "default", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        return subprocess.run(["bash", "-eo", "pipefail", "-c", scripts["Plan"]], env=os.environ | variables).returncode

    project.manifests(agent())
    project.commit()
    project.manifests(agent("{allow: fs.read}"))
    assert step("") == 4
    digest = (tmp_path / "plan.md").read_text().partition("--accept ")[2][:32]
    assert step(f"{'0' * 32}\n{digest}\n") == 0
