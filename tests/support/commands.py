"""The tree of commands, to be walked."""

from agentsd_cli.main import create_app

TREE = create_app()


def commands(command=TREE, path="platform"):
    """Each command and group, by what is typed for it."""
    found = {path: command}
    for name, member in getattr(command, "commands", {}).items():
        found |= commands(member, f"{path} {name}")
    return found


def options(command):
    return {name: it for it in command.params if it.param_type_name == "option" for name in it.opts + it.secondary_opts}
