"""Plans between two versions of a project, made with no state."""

from agentsd.reconciler.changes import renames
from agentsd.reconciler.plan import compare
from agentsd.reconciler.project import Project


def between(project, before, after):
    revisions = []
    for manifests in (before, after):
        project.manifests(manifests)
        revisions.append(Project(project.root).compile().revision)
    return compare(*revisions, renames(*revisions), "default", None)


def documents(*manifests):
    return "\n---\n".join(manifests)


def agent(grants="", name="a", more=""):
    return f"{{kind: Agent, name: {name}, grants: [{grants}], {more}}}"


def widened(plan):
    return {(it.agent, it.subject): it.reason for it in plan.permissions if it.change == "widened"}


def actions(plan):
    return [(change.action, change.kind, change.name) for change in plan.changes]


async def apply(platform, project, manifests):
    project.manifests(manifests)
    plan = await platform.plan()
    await platform.apply(plan)
    return plan
