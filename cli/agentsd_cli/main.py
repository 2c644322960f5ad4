"""The `platform` command: its options, its commands, and its exit codes."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentsd.contracts.errors import AgentsdError
from agentsd_cli import completion
from agentsd_cli.garbage import collect_rarely
from agentsd_cli.session import Session

_GLOBAL_OPTIONS = ("-C", "--env", "--server")

_GROUPS = (
    "project",
    "testing",
    "packs",
    "host",
    "planning",
    "history",
    "running",
    "waiting",
    "serving",
    "workers",
    "deploy",
    "protocols",
    "ui",
    "agents",
    "timeline",
    "logs",
    "reports",
    "applied",
    "threads",
    "memory",
    "triggers",
    "tools",
    "connect",
    "artifacts",
    "knowledge",
    "transfer",
    "secrets",
    "tokens",
    "upkeep",
)
"""The modules in `commands`, in the order of the help."""
_MOST_USED = ("running", "project", "planning")


def create_app(only: str | None = None) -> TyperGroup:
    """With `only`, just the group that has that command: each takes time to import and to build."""
    app = typer.Typer(
        name="platform",
        help="Run AI agents from YAML kept in git: check the files, review a plan, apply it, and run.",
        epilog="Start with: platform init my-project",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(options)
    found = next((name for name in (*_MOST_USED, *_GROUPS) if only in _names(_group(name))), None)
    for name in [found] if found else _GROUPS:
        app.add_typer(_group(name))
    tree = typer.main.get_command(app)
    assert isinstance(tree, TyperGroup)
    _tidy(tree)
    return tree


def _tidy(command: Any) -> None:
    """Help names a value in capitals, as the manual does, and gives no flag a type. A group shows an example too."""
    for parameter in command.params:
        if parameter.metavar is None and not parameter.type_descriptor.is_choice:
            parameter.metavar = "" if getattr(parameter, "is_flag", False) else parameter.name.upper()
    members = getattr(command, "commands", {})
    for member in members.values():
        _tidy(member)
    if members and not command.epilog:
        command.epilog = (members.get("list") or next(iter(members.values()))).epilog


def _group(name: str) -> typer.Typer:
    group: typer.Typer = import_module(f"agentsd_cli.commands.{name}").app
    return group


def _names(group: typer.Typer) -> list[str]:
    commands = (it.name or getattr(it.callback, "__name__", "") for it in group.registered_commands)
    return [*commands, *(str(it.name) for it in group.registered_groups)]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"agentsd {version('agentsd')}")
        raise typer.Exit


def options(
    context: typer.Context,
    directory: Annotated[Path | None, typer.Option("-C", metavar="DIR", help="The project's folder.")] = None,
    env: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="An environment. Default: $PLATFORM_ENV.", autocompletion=completion.environments
        ),
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Manage this server, with the token in $PLATFORM_TOKEN. `local` uses the state on this machine, "
            "even if the environment names a server.",
        ),
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    context.obj.directory, context.obj.environment, context.obj.server = directory, env, server


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The options of the whole program, which may also follow the command, and the rest."""
    first, rest, remaining = [], [], iter(arguments)
    for argument in remaining:
        if argument == "--":
            rest += [argument, *remaining]
        elif argument in _GLOBAL_OPTIONS and (value := next(remaining, None)) is not None:
            first += [argument, value]
        else:
            (first if argument.startswith(("--env=", "--server=")) else rest).append(argument)
    if rest[:1] == ["--json"] and rest[1:]:
        rest.insert(rest.index("--") - 1 if "--" in rest else len(rest), rest.pop(0))
    return first, rest


def _listing(tree: TyperGroup, words: list[str]) -> list[str]:
    """A group with no command lists its things, as `runs` and `approvals` do."""
    group = tree.commands.get(words[0]) if words else None
    lister = group.commands.get("list") if isinstance(group, TyperGroup) and not group.invoke_without_command else None
    is_bare = not words[1:] or (words[1].startswith("-") and words[1] not in ("-h", "--help"))
    if lister and is_bare and not any(parameter.required for parameter in lister.params):
        return [words[0], "list", *words[1:]]
    return words


def main() -> None:
    collect_rarely()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    session, (first, rest) = Session(), _split(sys.argv[1:])
    app = create_app(rest[0] if rest else None)
    try:
        sys.exit(app(first + _listing(app, rest), prog_name="platform", obj=session, standalone_mode=False))
    except typer.TyperException as error:
        # A mistake on the command line exits with 1 like any other: 2 means that a plan has changes.
        if message := error.format_message():
            context = getattr(error, "ctx", None)
            print(f"error: {message}\nSee `{context.command_path if context else 'platform'} --help`.", file=sys.stderr)
            if "--json" in sys.argv:
                session.terminal.out.json({"error": message})
        sys.exit(1)
    except (AgentsdError, OSError) as error:
        session.fail(error)
    finally:
        gc.freeze()  # spares the exit a last collection
