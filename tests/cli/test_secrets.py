import pytest

from agentsd.contracts.errors import AgentsdError
from tests.support.console import console
from tests.support.skills import one_skill


@pytest.fixture(autouse=True)
def _own_key(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def test_secrets_are_set_imported_listed_and_deleted(project, tmp_path):
    project.manifests("{kind: Model, name: m, model: openai/x, secret: NEEDED}")
    (tmp_path / "keys").write_bytes(b'\xef\xbb\xbf# keys\r\nexport B="two $A"\r\nEMPTY=\r\n')
    project.write(".env", "B=local")
    project.cli("secrets", "set", "A", input="line one\nline two\n")
    assert "The value in .env is used" in project.cli("secrets", "import", tmp_path / "keys").stdout
    assert project.cli("secrets", "get", "A").stdout == "line one\nline two\n"
    assert project.cli("secrets", "get", "B", "--json").json == "two $A"
    project.cli("secrets", "delete", "A")
    assert project.cli("secrets", "list", "--json").json == [
        {"name": "B", "source": ".env", "stored": True, "used_by": []},
        {"name": "NEEDED", "source": None, "stored": False, "used_by": ["Model/m"]},
    ]


def test_a_refusal_does_not_repeat_the_value(project, tmp_path):
    (tmp_path / "keys").write_text("A=1\n\nhunter2\n")
    for arguments, cause in ((("set", "A", "hunter2"), "never an argument"), (("import", tmp_path / "keys"), "keys:3")):
        shown = project.cli("secrets", *arguments, code=1).stderr
        assert cause in shown and "hunter2" not in shown
    assert not (project.root / ".platform").exists()


async def test_the_prompt_echoes_nothing_and_takes_a_long_paste(project):
    with console(project, "secrets", "set", "A") as terminal:
        terminal.expect("Value of A: ")
        terminal.type("hunter2é\x7f" + "x" * 5000 + "\n")
        assert terminal.exit_code() == 0 and "hunter2" not in terminal.screen
    async with project.open() as platform:
        assert await platform.secrets.get("A") == "hunter2" + "x" * 5000
        for name, value in (("lower", "x"), ("B", " "), ("B", "\udc80"), ("PLATFORM_SECRETS_KEY", "x")):
            with pytest.raises(AgentsdError):
                await platform.secrets.set(name, value)


async def test_a_running_platform_uses_each_new_value_and_keeps_none(project):
    project.tools("@tool\ndef show(c: ToolContext) -> str:\n    log(c.secret('KEY'))\n    return c.secret('KEY')")
    project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [KEY]}")
    values = ["first-marker-0b1d", "other-marker-0b1d"]
    async with project.applied(one_skill("go: {tool: t.show}", skill="output: '{{ steps.go }}'")) as platform:
        for value in values:
            project.cli("secrets", "set", "KEY", input=value)
            assert (await platform.run("a", skill="s")).output == "[secret]"
    assert project.ledger == values
