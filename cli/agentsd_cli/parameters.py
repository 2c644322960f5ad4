"""The arguments and options that several commands take, so that each is spelt, explained and completed alike."""

from typing import Annotated, Any, TypeAlias

import typer

from agentsd_cli import completion


def naming(kind: str, help: str) -> Any:
    """An argument that is the name of a manifest."""
    return typer.Argument(metavar=kind.upper(), help=help, autocompletion=completion.named(kind))


def cursor(metavar: str) -> Any:
    return typer.Option(metavar=metavar, help="Go on from an earlier page, as its last line says.")


AgentName: TypeAlias = Annotated[str, naming("Agent", "The agent.")]
AnyAgent: TypeAlias = Annotated[str | None, naming("Agent", "Only this agent's.")]
RunId: TypeAlias = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.", autocompletion=completion.runs())]
WaitingRun: TypeAlias = Annotated[
    str, typer.Argument(metavar="RUN", help="The run's id.", autocompletion=completion.runs("waiting"))
]
AnyRun: TypeAlias = Annotated[
    str | None,
    typer.Option(metavar="RUN", help="Only this run's, and those that it called.", autocompletion=completion.runs()),
]
Thread: TypeAlias = Annotated[str | None, typer.Option(help="A conversation to continue or begin.")]
ActingFor: TypeAlias = Annotated[str | None, typer.Option(help="The user that it acts for.")]
After: TypeAlias = Annotated[str | None, cursor("CURSOR")]
Before: TypeAlias = Annotated[int | None, cursor("CURSOR")]
Overwrite: TypeAlias = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
