"""Commands that show what is applied."""

from typing import Annotated

import typer

from agentsd_cli.parameters import (
    naming,
)
from agentsd_cli.session import JsonFlag, session_of
from agentsd_cli.terminal import brief

app = typer.Typer()
agents = typer.Typer(help="The applied agents.", no_args_is_help=True)
skills = typer.Typer(help="The applied skills.", no_args_is_help=True)
for name, group in (("agents", agents), ("skills", skills)):
    app.add_typer(group, name=name, rich_help_panel="Look")


def _listed(names: list[str]) -> str:
    return brief(", ".join(names)) or "-"


@agents.command("list", epilog="Example: platform agents list")
def list_agents(context: typer.Context, json: JsonFlag = False) -> None:
    """List the agents, with what each may use."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.applied.agents()), session.terminal.out
    rows = (
        (it.name + " (stopped)" * it.stopped, it.model, _listed(it.skills), _listed(it.tools), _listed(it.triggers))
        for it in found
    )
    out.json(found) if json else out.table(("agent", "model", "skills", "tools", "triggers"), rows, "No agents.")


@skills.command("list", epilog="Example: platform skills list")
def list_skills(context: typer.Context, json: JsonFlag = False) -> None:
    """List the skills, with their inputs and the agents that may run them."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.applied.skills()), session.terminal.out
    rows = ((it.name, _listed(list(it.inputs)), _listed(it.agents), brief(it.description)) for it in found)
    out.json(found) if json else out.table(("skill", "inputs", "agents", "description"), rows, "No skills.")


@skills.command(epilog="Example: platform skills export label-issue > label-issue.yaml")
def export(
    context: typer.Context, skill: Annotated[str, naming("Skill", "The skill.")], json: JsonFlag = False
) -> None:
    """Print a skill as it is applied, with its prompts in place. A bundled one comes with its parts."""
    from agentsd.reconciler.export import skill_text

    session = session_of(context, json)
    if json:
        session.terminal.out.json(session.call(lambda platform: platform.applied.skill(skill)))
    else:
        session.terminal.out.data(session.call(lambda platform: skill_text(skill, platform.applied.skill)))
