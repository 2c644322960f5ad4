"""Compiles a test's project as `platform validate` does."""

from agentsd.manifests.diagnostics import ProjectError
from agentsd.reconciler.project import Project


def compiled(project, manifests=None, env=None):
    if manifests is not None:
        project.manifests(manifests)
    return Project(project.root, env).compile()


def problems(project, manifests=None, env=None):
    """Every error and warning."""
    try:
        return compiled(project, manifests, env).warnings
    except ProjectError as error:
        return error.diagnostics


def only_problem(project, manifests=None):
    found = problems(project, manifests)
    assert len(found) == 1, "\n".join(map(str, found))
    return found[0]


def at_caret(found):
    """The source line from the caret on."""
    return found.source[found.column - 1 :]
