"""Making packs, and the ways in which they travel."""

import os
import stat
import zipfile

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agentsd.compiler.packs.inventory import public_key
from agentsd.contracts.errors import AgentsdError, InvalidInput
from agentsd.reconciler.project import Project
from agentsd.service.packs import keys
from agentsd.service.packs.archives import archive, wheel
from tests.compiler.checking import compiled
from tests.support.packing import HELLO, Author


@pytest.fixture
def author(project):
    author = Author(project)
    yield author
    author.close()


def test_from_a_key_to_a_plan_on_the_command_line(project, author, tmp_path):
    env = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    author.manifests(HELLO + "\n---\n{kind: Agent, name: b, grants: [{allow: http.get}]}")
    key = author.cli("pack", "keygen", "--json", env=env).json
    assert stat.S_IMODE((tmp_path / key["file"]).stat().st_mode) == 0o600
    file = author.cli("pack", "--json", env=env).json["file"]
    project.write("platform.yaml", f"trusted_keys: {{ann: '{key['key']}'}}")
    assert "? Agent/b waits to be accepted" in project.cli("add", file).stdout
    assert '"allow":"http.get"' in project.cli("pack", "accept", "acme", code=1).stderr
    project.cli("pack", "accept", "acme", "--yes")
    assert "+ Agent b (from the pack acme 1.0.0)" in project.cli("plan").stdout


def test_a_key_is_never_replaced_nor_kept_where_others_get_it(project, tmp_path):
    file = tmp_path / "keys/pack.key"
    assert keys.make_key(file, project.root)
    first = file.read_bytes()
    assert (keys.make_key(file, project.root), file.read_bytes()) == (False, first)
    file.chmod(0o640)
    with pytest.raises(InvalidInput, match="chmod 600"):
        keys.read_key(file, project.root)
    with pytest.raises(InvalidInput, match="inside the project"):
        keys.make_key(project.root / "pack.key", project.root)


def test_a_pack_is_reproducible_and_holds_only_what_its_manifests_need(author):
    author.manifests("{kind: Agent, name: b, instructions: {file: prompts/b.md}}")
    for path in ("prompts/b.md", "README.md", ".env", "notes.txt", "skills.d/s/a.bin"):
        author.write(path, "x")
    author.write("skills.d/s/SKILL.md", "---\nname: s\ndescription: d\n---\n")
    author.write("platform.yaml", "pack: {name: acme, version: 1.0.0}\nenvironments: {prod: {server: 'https://ours'}}")
    first = author.files()
    assert list(first) == [
        *("README.md", "agents.d/main.yaml", "pack.json", "pack.sig", "platform.lock", "platform.yaml"),
        *("prompts/b.md", "skills.d/s/SKILL.md", "skills.d/s/a.bin"),
    ]
    assert b"ours" not in archive(first)
    os.utime(author.root / "prompts/b.md", (1, 1))
    assert archive(author.files()) == archive(first)


def test_a_wheel_is_added_built_or_installed(project, author, tmp_path, monkeypatch):
    name, content = wheel(Project(author.root).settings.pack, author.packed().read_bytes(), b"")
    (tmp_path / name).write_bytes(content)
    assert author.add(tmp_path / name) == "acme"
    author.shelf.remove("acme")
    with zipfile.ZipFile(tmp_path / name) as zipped:
        zipped.extractall(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert author.add("agentsd-pack-acme") == "acme"


def test_from_git_with_upgrades_and_no_quiet_way_back(project, author):
    for version in ("1.0.0", "1.1.0"):
        author.version(version)
        author.packed()
        commit = author.commit()
        author.git("tag", f"v{version}")
    author.add(f"file://{author.root}", "v1.0.0")
    assert author.shelf.get("acme").version == "1.0.0"
    assert "the version you had" in project.cli("pack", "upgrade", "acme").stderr
    assert author.shelf.upgrade("acme", commit)
    assert author.shelf.get("acme").version == "1.1.0"
    with pytest.raises(InvalidInput, match="is older"):
        author.add(author.root, "v1.0.0")
    author.version("1.1.0", word="other")
    with pytest.raises(InvalidInput, match="differs from the version"):
        author.add()
    author.key = Ed25519PrivateKey.generate()
    project.write("platform.yaml", author.trust.replace("}", f", bob: '{public_key(author.key)}'}}"))
    with pytest.raises(InvalidInput, match="another key"):
        author.add()
    author.add(force=True)
    assert author.shelf.get("acme").signed_by == "bob"


def test_an_address_is_never_an_option_or_a_command(project, author):
    author.packed()
    author.commit()
    touch = f"touch {project.root}/ran"
    for address, ref in ((f"--upload-pack={touch}", None), (f"ext::sh -c {touch}", None), (author.root, f"-u{touch}")):
        with pytest.raises(AgentsdError, match="is not"):
            author.add(address, ref)
    assert not (project.root / "ran").exists()


def test_a_fresh_clone_has_the_pack_whatever_git_ignores_or_converts(project, author, tmp_path):
    author.write("skills.d/s/SKILL.md", "---\nname: s\ndescription: d\n---\n")
    (author.root / "skills.d/s/a.log").write_bytes(b"one\r\ntwo\n")
    author.add()
    project.write(".gitignore", "*.log")
    project.write(".gitattributes", "* text eol=crlf")
    project.commit()
    project.git("clone", ".", str(tmp_path / "clone"))
    assert Project(tmp_path / "clone").compile().revision.digest == compiled(project).revision.digest
