"""The package works away from its checkout, and starts without its heavy dependencies."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from agentsd_cli.scaffold import write_project

REPOSITORY = Path(__file__).parents[1]
PACKAGED = ("platform", "cli", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def bare_environment(folder):
    """It sees this environment's packages. Python reads no .pth file among them, so it does not see the checkout."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "dependencies.pth").write_text(f"{sysconfig.get_path('purelib')}\n{sysconfig.get_path('platlib')}\n")
    return folder / "bin", packages


def keep_only_the_base_dependencies(packages):
    (packages / "dependencies.pth").unlink()
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = [it for it in map(Requirement, declared) if not it.marker or it.marker.evaluate()]
    for requirement in wanted:
        found = distribution(requirement.name)
        for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(found.locate_file(name))
        for it in map(Requirement, found.requires or ()):
            needed = not it.marker or any(it.marker.evaluate({"extra": extra}) for extra in ("", *requirement.extras))
            if needed and it not in wanted:
                wanted.append(it)


def files_under(folder):
    return {it.relative_to(folder) for it in folder.rglob("*") if it.is_file() and "__pycache__" not in it.parts}


def test_an_install_with_no_extras_writes_applies_tests_and_runs_a_project(project, tmp_path, monkeypatch):
    """It is installed from a git URL. The wheel that is built from the sdist holds the very same files."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy_folder = partial(shutil.copytree, ignore=shutil.ignore_patterns("__pycache__"))
    for name in PACKAGED:
        (copy_folder if (REPOSITORY / name).is_dir() else shutil.copy)(REPOSITORY / name, project.root / name)
    project.commit()
    programs, packages = bare_environment(tmp_path / "venv")
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-cache-dir"]
    call(programs / "python", "-m", "pip", "install", "--no-compile", *options, f"git+{project.root.as_uri()}")
    sources = set()
    for source in map(Path, ("platform/agentsd", "cli/agentsd_cli")):  # with their SQL, YAML, prompts and templates
        assert files_under(packages / source.name) == files_under(project.root / source)
        sources |= {str(source.name / it) for it in files_under(project.root / source)}

    call(sys.executable, "-m", "build", "--no-isolation", project.root)
    [built] = project.root.glob("dist/*.whl")
    with zipfile.ZipFile(built) as wheel:
        names = {it for it in wheel.namelist() if not it.endswith("/RECORD")}
        assert names > sources
        assert [it for it in names if wheel.read(it) != (packages / it).read_bytes()] == []
    shutil.rmtree(project.root)
    keep_only_the_base_dependencies(packages)

    where = "import agentsd, agentsd_cli; print(agentsd.__file__); print(agentsd_cli.__file__)"
    for file in call(programs / "python", "-c", where, cwd=tmp_path).splitlines():
        assert Path(file).is_relative_to(tmp_path / "venv")
    call(programs / "platform", "init", "mine", cwd=tmp_path)
    call(programs / "platform", "apply", "--yes", cwd=tmp_path / "mine")
    assert "tests passed" in call(programs / "platform", "test", cwd=tmp_path / "mine")
    greeting = call(
        programs / "platform", "run", "assistant", "-s", "greet", "-i", "name=Ada", cwd=tmp_path / "mine" / "skills.d"
    )
    assert greeting == "Hello, Ada! This is visit 1.\n"


@pytest.mark.parametrize("command", ["--help", "validate"])
def test_quick_commands_import_nothing_heavy(project, command):
    write_project(project.root)
    project.write("agents.d/model.yaml", "{kind: Model, name: default, model: anthropic/claude-sonnet-4-5}")
    trace = project.cli(command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}
    assert "typer" in imported
    assert not imported & {"litellm", "duckdb", "openai", "aiohttp", "starlette"}
