"""Damaged and outsized input is taken or refused, and never causes a traceback or a hang."""

import json
import random

import pytest

from agentsd.compiler.openapi.large_yaml import load
from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.errors import AgentsdError, InvalidInput, StoreError
from tests.compiler.checking import compiled, only_problem
from tests.compiler.samples import SAMPLES, write_surroundings
from tests.support.effort import cases
from tests.support.fuzzing import NAMES, Targets

ROUNDS = dict.fromkeys(NAMES, cases(10)) | dict.fromkeys(("examples", "integrations", "csv", "memory_import"), cases(2))


async def test_no_parser_is_crashed_by_damaged_input(project):
    async with Targets.open(project) as targets:
        for name, rounds in ROUNDS.items():
            for seed in range(rounds):
                try:
                    await getattr(targets, name)(random.Random(seed))
                except Exception as error:
                    error.add_note(f"{name}, seed {seed}")
                    if isinstance(error, StoreError) or not isinstance(error, AgentsdError):
                        raise


async def test_a_damaged_lock_is_stale_and_a_newer_one_is_refused_whatever_its_shape(project):
    write_surroundings(project)
    project.manifests(SAMPLES["triage"])
    async with project.open() as platform:
        await platform.revisions.lock()
    lock = json.loads((project.root / "platform.lock").read_text())
    lock["toolsets"]["github"]["tools"][0]["input"]["properties"] = "text"
    project.write("platform.lock", json.dumps(lock))
    assert compiled(project).stale_toolsets == ["github"]
    project.write("platform.lock", '{"x": ' + "[" * 100_000)
    assert "github" in compiled(project).stale_toolsets
    project.write("platform.lock", '{"toolsets": ["another shape"], "format_version": 2}')
    assert "a newer agentsd" in only_problem(project).message


def test_a_stored_manifest_with_a_field_of_another_version_is_refused_by_name():
    revision = Revision({"Agent/a": Resource({"kind": "Agent", "name": "a", "mood": "calm"})})
    with pytest.raises(InvalidInput, match=r"Agent 'a' .* another version .* 'mood'"):
        revision.policy("a")


def test_an_openapi_document_whose_aliases_explode_is_refused():
    levels = [f"a{it}: &a{it} [{', '.join([f'*a{it - 1}' if it else 'x'] * 10)}]" for it in range(12)]
    assert len(load("\n".join(levels[:6]))) == 6
    with pytest.raises(ValueError, match="aliases expand"):
        load("\n".join(levels))


def test_a_cron_expression_may_list_every_value_but_not_go_on_for_ever(project):
    trigger = "{kind: Agent, name: a}\n---\n{kind: Trigger, name: t, agent: a, message: Hi, cron: '%s'}"
    fields = (range(60), range(24), range(1, 32), range(1, 13), range(7))
    assert compiled(project, trigger % " ".join(",".join(map(str, it)) for it in fields)).revision.triggers
    assert "at most 1,000" in only_problem(project, trigger % ("0" * 50_000 + " * * * *")).message
