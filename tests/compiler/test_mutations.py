"""Whatever is done to a manifest, the answer is a revision or diagnostics."""

import random
from copy import deepcopy

import pytest

from agentsd.compiler.revision import Revision
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.places import value_at
from agentsd.manifests.yaml import parse, write
from agentsd.reconciler.project import Project
from tests.compiler.samples import SAMPLES, SETTINGS, write_surroundings

ROUNDS = 40
PIECES = [
    *"{}[]:,-#&*!|>'\"%@`?\\\t\n\r\0\x85\xa0\u2028\ufeff😀",
    *("{{", "}}", "{%", "%}", "\n---\n", "\n...\n", ": ", "\n  ", "<<: ", "*a", "&a ", "!!int ", "!!map ", "? "),
    *("\\ud800", "\\U99999999", "%YAML 9.9\n", "%TAG ", ".inf", "1e999", "9" * 30, "|9", "steps.", "[0]"),
]
VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, 10**400, 1e308, "", " ", "\0", "*", "a.b", "skill.", "agent.*", "x" * 300, "\n"),
    *([], {}, [[]], [None], [{}], {"": None}, {"file": ""}, {"file": "\0"}, {"file": 1}, {"file": "x" * 300}),
    *("{{", "{{ vars }}", "{{ vars.pager }}", "{{ vars.feeds }}", "{{ vars.limits }}", "{{ vars.limits.usd.x }}"),
    *("{{ steps }}", "{{ steps[0] }}", "{{ item[0].a }}", "{{ 1 / 0 }}", "{{ vars['\\ud800'] | default(1) }}"),
    *({"$ref": "#"}, {"$ref": "#/$defs/x"}, {"type": []}, {"enum": []}, {"properties": {"a": True}}, {"pattern": "("}),
    *({"anyOf": [True]}, {"$id": "::"}, {"$schema": "x"}, {"items": False, "type": "array"}, {"default": 10**400}),
    *("http://[", "https://a:b/", "0 0 * * 8", "*/0 * * * *", "1-2-3 * * * *", "../..", "/"),
]


def mutate_text(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*PIECES, "", "", text[at - 20 : at]]) + text[at + rng.choice([0, 0, 1, 9]) :]
    return text


def mutate_structure(text, rng):
    documents = parse("", text)
    for _ in range(rng.randint(1, 3)):
        data, spans = rng.choice(documents)
        *way, key = rng.choice([place for place in spans if place])
        holder, other = value_at(data, way), rng.choice(list(spans))
        if value_at(holder, [key]) is None:
            continue
        action = rng.random()
        if action < 0.15:
            del holder[key]
        elif action < 0.3 and isinstance(holder, dict):
            holder[rng.choice(["", "a b", "file", *map(str, other)])] = holder.pop(key)
        else:
            holder[key] = deepcopy(rng.choice(VALUES) if action < 0.85 else value_at(data, other))
    return "---\n".join(write(document.data) for document in documents)


@pytest.mark.parametrize("mutate", [mutate_text, mutate_structure])
@pytest.mark.parametrize("name", ["triage", "digest", "team", "settings"])
async def test_no_mutated_manifest_causes_a_traceback(project, name, mutate):
    write_surroundings(project)
    project.manifests(SAMPLES.get(name, SAMPLES["digest"]))
    async with project.open() as platform:
        await platform.revisions.lock()
    target = project.root / ("platform.yaml" if name == "settings" else "agents.d/main.yaml")
    reader, refused = Project(project.root), 0
    for seed in range(ROUNDS):
        target.write_text(mutate(SAMPLES.get(name, SETTINGS), random.Random(f"{name}{seed}")), "utf-8")
        try:
            revision = reader.compile().revision
        except ProjectError as error:
            refused += 1
            assert str(error).encode()
            for found in error.diagnostics:
                assert 1 <= found.line <= (project.root / found.file).read_text("utf-8").count("\n") + 1
        else:
            stored = Revision.from_json(revision.to_json())
            assert stored.digest == revision.digest
            for kind in ("agents", "skills", "triggers", "grants", "models"):
                assert dict(getattr(stored, kind)) == dict(getattr(revision, kind))
    assert refused > ROUNDS / 5
