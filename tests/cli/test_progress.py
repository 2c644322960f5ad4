"""Silent work says on a terminal that it goes on."""

from tests.support.console import console

SLOW_TO_LOAD = """
    while not (HERE / "go").exists():
        time.sleep(0.01)

    @tool
    def nothing() -> None:
        pass
"""


def test_long_work_shows_its_time_until_there_is_something_else_to_say(project):
    project.manifests("{kind: Agent, name: a}")
    project.tools(SLOW_TO_LOAD)
    with console(project, "tools", "lock") as screen:
        screen.expect("Asking the Toolsets for their tools… ")
        project.write("go", "")
        screen.expect("s\r\x1b[Kplatform.lock was updated")
        assert screen.exit_code() == 0
