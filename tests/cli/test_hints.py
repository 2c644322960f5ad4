"""A message's advice works when it is followed."""

import pytest

from agentsd.compiler.project import choose_environment
from agentsd.contracts.errors import NotFound
from agentsd.manifests.settings import Settings


def test_a_model_for_speech_is_not_suggested_for_chat(project):
    manifests = """
        {kind: Agent, name: a, instructions: Help.}
        ---
        {kind: Model, name: a-voice, model: openai/tts-1, default_for: [speech]}
    """
    project.manifests(manifests)
    assert "= declare a Model with `default_for: [chat]`" in project.cli("validate").stderr

    project.write("agents.d/more.yaml", "{kind: Model, name: fast, model: openai/gpt-4o}")
    assert "= add `model: fast`" in project.cli("validate").stderr


def test_a_project_with_no_environments_is_told_where_to_declare_one():
    with pytest.raises(NotFound, match="unknown environment 'prod'; declare it under `environments`"):
        choose_environment(Settings(), "prod")
