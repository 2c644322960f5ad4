"""Checks a request for a run before anything is stored, whichever interface it came by."""

from agentsd.contracts.errors import InvalidInput, NotFound, check_known, unknown
from agentsd.contracts.runs import Origin, Task
from agentsd.engines.deployments import Deployment
from agentsd.engines.hosting import HOST

MAX_LABEL_LENGTH = 512


def check_label(field: str, label: str) -> None:
    if not (0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()):
        raise InvalidInput(f"a {field} is a line of between 1 and {MAX_LABEL_LENGTH} characters")


def check_request(deployment: Deployment, origin: Origin, task: Task) -> None:
    revision, agent, skill = deployment.revision, origin.agent, origin.skill
    if agent not in revision.agents:
        if agent == HOST:
            raise NotFound("the host is no agent of the project; talk to it with `platform host`, or POST /api/v1/chat")
        if not deployment.number:
            raise NotFound("nothing has been applied yet; run `platform apply`")
        raise NotFound(unknown("agent", agent, revision.agents))
    for field, text in (("message", task.message), ("thread", origin.thread), ("user", origin.user)):
        if not isinstance(text, (str, type(None))):
            raise InvalidInput(f"a {field} is text, not {type(text).__name__}")
    for field, label in (("thread", origin.thread), ("user", origin.user)):
        if label is not None:
            check_label(field, label)
    if origin.tool is not None:  # the gate decides the rest, so that a denial is on record
        check_known("tool", origin.tool, deployment.catalog)
        if problem := deployment.catalog.schema(origin.tool).problem(task.inputs or {}):
            raise InvalidInput(f"wrong arguments for {origin.tool}: {problem}")
        return
    if skill is None:
        if task.inputs:
            raise InvalidInput("inputs are for a skill; name one, or send a message")
        if not task.message or not task.message.strip():
            skills = ", ".join(revision.agents[agent].skills)
            raise InvalidInput("give a message, or a skill to run" + (f"; {agent} has: {skills}" if skills else ""))
        return
    if task.message is not None:
        raise InvalidInput("give either a message or a skill, not both")
    if skill not in revision.skills:
        raise NotFound(unknown("skill", skill, revision.agents[agent].skills or revision.skills))
    tool = f"skill.{skill}"
    if not deployment.gate((deployment.identity(agent),), tool, deployment).possible:
        raise InvalidInput(f"the agent '{agent}' may not run the skill '{skill}'; add it to the agent's `skills`")
    if problem := deployment.catalog.schema(tool).problem(task.inputs or {}):
        raise InvalidInput(f"wrong inputs for the skill '{skill}': {problem}")
