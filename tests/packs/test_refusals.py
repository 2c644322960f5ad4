"""A pack that is altered, untrusted, unsuited, too large or reaches outside itself is refused whole."""

import shutil
import zipfile

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentsd.compiler.packs.inventory import sealed
from agentsd.contracts.errors import InvalidInput
from agentsd.manifests.pack import PackIdentity
from agentsd.service.packs import archives
from tests.compiler.checking import compiled, only_problem
from tests.support.effort import cases
from tests.support.packing import HELLO, Author

IDENTITY = PackIdentity(name="acme", version="1.0.0")


@pytest.fixture
def author(project):
    return Author(project)


def refusal(author, file):
    with pytest.raises(InvalidInput, match="is refused, and nothing was changed") as error:
        author.add(file)
    assert not list(author.user.root.glob("packs.d/[!.]*"))
    assert not any("acme" in lock.read_text() for lock in author.user.root.glob("platform.lock"))
    return str(error.value)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda files: files | {"agents.d/main.yaml": b"{}"}, "was altered"),
        (lambda files: files | {"agents.d/more.yaml": b"{}"}, "was added"),
        (lambda files: {path: it for path, it in files.items() if "main" not in path}, "is missing"),
        (lambda files: files | {"pack.json": files["pack.json"].replace(b"1.0.0", b"2.0.0")}, "does not match"),
        (lambda files: {path: it for path, it in files.items() if path != "pack.sig"}, "has no pack.sig"),
        (lambda files: sealed(IDENTITY, {}, Ed25519PrivateKey.generate()), "does not trust"),
    ],
)
def test_an_altered_or_untrusted_archive(author, edit, cause):
    assert cause in refusal(author, author.packed(edit(author.files())))


@pytest.mark.parametrize(
    "path",
    ["../x", "/x", "a/../../x", "a\\b", "a\nb", ".env", "a/.GIT/x", ".gitattributes", "PACK.json", "pack.json/x"],
)
def test_a_signed_path_that_is_not_plainly_inside(author, path):
    assert repr(path)[1:5].lower() in refusal(author, author.packed(sealed(IDENTITY, {path: b""}, author.key))).lower()


def test_links_bombs_other_versions_and_settings(author, monkeypatch):
    with zipfile.ZipFile(file := author.packed(), "a") as zipped:
        link = zipfile.ZipInfo("link")
        link.external_attr = 0o120777 << 16
        zipped.writestr(link, "../..")
    assert "is a link" in refusal(author, file)
    assert "only a project may" in refusal(
        author, author.packed(sealed(IDENTITY, {"platform.yaml": b"retention: 1d"}, author.key))
    )
    with zipfile.ZipFile(file := author.packed(), "a", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("zeros", bytes(1 << 20))
    with monkeypatch.context() as patch:
        patch.setattr(archives, "MAX_ARCHIVE_BYTES", 1 << 19)
        assert "at most" in refusal(author, file)
    author.version("1.0.0", "agentsd: '>=99'")
    assert "suits agentsd >=99" in refusal(author, author.packed())


def test_a_damaged_archive_is_refused_or_gives_the_same_files(author):
    files = author.files()
    packed = archives.archive(files)

    @settings(max_examples=cases(100), suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(packed) - 1), st.integers(0, 255))
    def check(index, byte):
        try:
            found = archives.unpack(packed[:index] + bytes([byte]) + packed[index + 1 :])
        except InvalidInput:
            return
        assert found.items() <= files.items()

    check()


def replace_with_link(file):
    shutil.copy(file, copy := file.parents[3] / "copy")
    file.unlink()
    file.symlink_to(copy)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda it: it.write("packs.d/acme/agents.d/main.yaml", HELLO + " "), "was altered"),
        (lambda it: it.write("packs.d/acme/.hidden/x", ""), "was added"),
        (lambda it: it.write("packs.d/acme/agents.d/__pycache__/x.yaml", ""), "was added"),
        (lambda it: it.write("packs.d/acme/agents.d/x/state.duckdb", ""), "was added"),
        (lambda it: replace_with_link(it.root / "packs.d/acme/agents.d/main.yaml"), "is a link"),
        (lambda it: it.write("platform.lock", "<<<<<<< HEAD"), "does not pin it"),
        (lambda it: (it.root / "platform.lock").unlink(), "does not pin it"),
        (lambda it: shutil.rmtree(it.root / "packs.d"), "it is missing"),
        (lambda it: it.write("platform.yaml", ""), "does not trust"),
    ],
)
def test_each_compile_checks_again(project, author, edit, cause):
    author.add()
    assert "hello" in compiled(project).revision.skills
    edit(project)
    assert cause in only_problem(project).message
    author.shelf.remove("acme")
    assert not compiled(project, "{kind: Agent, name: a}").revision.packs


def test_another_signed_version_cannot_be_swapped_in_and_a_lost_pin_can_be_made_again(project, author):
    author.add()
    author.version("0.9.0")
    for path, content in author.files().items():
        (project.root / "packs.d/acme" / path).write_bytes(content)
    assert "not the one that platform.lock pins" in only_problem(project).message
    (project.root / "platform.lock").unlink()
    author.add("packs.d/acme")
    assert compiled(project).revision.packs["acme"].spec["version"] == "0.9.0"
