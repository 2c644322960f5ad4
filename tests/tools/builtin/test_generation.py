import base64
import shutil

import pytest

from agentsd.contracts.errors import NotFound
from tests.support.media_server import PNG, SOUND, media_server
from tests.support.scripted_model import vector
from tests.support.skills import one_skill, run_skill


@pytest.fixture
async def studio(project):
    async with media_server() as server:
        prices = {"speech": 1000, "transcription": 2, "image": 0.25}
        models = (
            f"{{kind: Model, name: {name}, model: openai/{name}, base_url: '{server.url}', secret: STUDIO_KEY, "
            f"default_for: [{name}], unit_price: {price}}}"
            for name, price in prices.items()
        )
        project.write("agents.d/studio.yaml", "\n---\n".join(models))
        project.write(".env", "STUDIO_KEY=sk-studio-marker")
        yield server


async def test_text_json_and_vectors_come_from_declared_models_and_count_for_the_run(project, model):
    model.say("A poem")
    model.say('{"result": "many"}')
    model.say('{"result": 3}')
    run = await run_skill(
        project,
        """
        text: {tool: llm.generate, with: {prompt: Write, system: Rhyme, temperature: 1}}
        count: {tool: llm.json, with: {prompt: "Count {{ steps.text }}", schema: {type: integer}, model: other}}
        vectors: {tool: llm.embed, with: {texts: [one, two]}}
        """,
        skill='output: ["{{ steps.text }}", "{{ steps.count }}", "{{ steps.vectors }}"]',
        agent="params: {seed: 7}",
        others=f"{{kind: Model, name: other, model: openai/other, base_url: '{model.url}', default_for: [embedding]}}",
    )
    assert run.output == ["A poem", 3, [vector("one"), vector("two")]]
    first, _, corrected = model.requests
    assert (first["model"], first["seed"], first["temperature"]) == ("scripted", 7, 1)
    assert first["messages"][0] == {"role": "system", "content": "Rhyme"}
    assert (corrected["model"], "seed" in corrected) == ("other", False)
    assert "does not fit" in corrected["messages"][-1]["content"]
    assert (run.usage.model_calls, run.usage.tokens) == (4, 65)


async def test_artifacts_pass_between_calls_are_served_and_go_with_their_run(project, model, studio):
    model.say("A fox")
    model.say("[no text]")
    project.write("work/scan.pdf", "%PDF")
    steps = """
        say: {tool: speech.tts, with: {text: Hello there, format: wav}}
        hear: {tool: speech.asr, with: {audio: "{{ inputs.audio or steps.say.artifact }}"}}
        draw: {tool: image.generate, with: {prompt: A fox, size: 1024x1024}, after: hear}
        look: {tool: vision.analyze, with: {image: ["{{ steps.draw.artifact }}", scan.pdf]}}
        read: {tool: vision.ocr, with: {image: scan.pdf}, after: look}
    """
    skill = """
        inputs: {audio: {type: string, default: ""}}
        output: ["{{ steps.hear }}", "{{ steps.look }}", "{{ steps.read }}", "{{ steps.say }}"]
    """
    async with project.applied(one_skill(steps, skill=skill, agent="workspace: work")) as platform:
        run = await platform.run("a", skill="s")
        *texts, said = run.output
        assert texts == ["Hello there", "A fox", ""]
        assert (said["media_type"], said["bytes"]) == ("audio/wav", len(SOUND))
        assert studio.requests[1].body["file"] == ("speech.wav", SOUND)
        image, scan, _ = model.requests[0]["messages"][0]["content"]
        assert image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
        assert scan["file"]["filename"] == "scan.pdf"
        assert run.usage.usd == pytest.approx(0.011 + 0.1 + 0.25)

        sound, picture = await platform.artifacts.list(run.id)
        assert sound.name == said["name"]
        assert await platform.artifacts.list(run.id, after=sound.name) == [picture]
        assert (await platform.artifacts.get(run.id, picture.name)).content == PNG
        with pytest.raises(NotFound, match="unknown artifact"):
            await platform.artifacts.get(run.id, "../../token")

        other = await platform.run("a", skill="s", inputs={"audio": picture.artifact})
        assert "this run has no such artifact" in other.error

    saved = project.root / "fox.png"
    project.cli("artifacts", "get", run.id, picture.name, "--out", saved)
    assert saved.read_bytes() == PNG

    folder = project.root / ".platform/artifacts"
    async with project.open() as platform:
        await platform.upkeep.gc("1h")
        assert len(list(folder.glob("*/*"))) == 3
        await platform.upkeep.gc(0.001)
        assert not list(folder.iterdir())


async def test_what_may_not_be_read_chosen_or_afforded_reaches_no_model(project, model, studio):
    project.write("work/private/a.png", "x")
    project.write("work/open/notes.txt", "x")
    (project.root / "work/open/link.png").symlink_to("../private/a.png")
    (project.root / "work/open/big.png").write_bytes(bytes((20 << 20) + 1))
    refusals = [
        ("llm.generate", "{prompt: Hi, model: openai/other}", "unknown Model 'openai/other'"),
        ("llm.json", "{prompt: Hi, schema: {type: nonsense}}", "is not a JSON Schema"),
        ("llm.embed", "{texts: [a]}", "no Model is the default for embedding"),
        ("vision.analyze", "{image: [open/link.png]}", "is denied with image=private/a.png"),
        ("vision.analyze", "{image: open/notes.txt}", "is not a PNG"),
        ("vision.analyze", "{image: open/big.png}", "is too large"),
        ("vision.analyze", "{image: open/none.png}", "No such file"),
        ("speech.asr", "{audio: ../.env}", "outside the workspace"),
        ("speech.asr", "{audio: 'artifact:../../token'}", "is not an artifact"),
        ("speech.asr", "{audio: './artifact:../other-run/a.wav'}", "is not an artifact"),
        ("image.generate", "{prompt: A fox}", "no room left in its budget of $0.2"),
    ]
    rules = "[{allow: [llm.*, speech.*, image.*]}, {allow: vision.*, where: {image: open/**}}]"
    skills = (
        f"{{kind: Skill, name: s{n}, steps: {{x: {{tool: {t}, with: {a}}}}}}}" for n, (t, a, _) in enumerate(refusals)
    )
    names = [f"s{n}" for n in range(len(refusals))]
    agent = f"{{kind: Agent, name: a, workspace: work, budget: {{usd: 0.2}}, grants: {rules}, skills: {names}}}"
    async with project.applied("\n---\n".join([agent, *skills])) as platform:
        for name, (_, _, refusal) in zip(names, refusals, strict=True):
            assert refusal in (await platform.run("a", skill=name)).error
    assert not model.requests + studio.requests


@pytest.mark.parametrize(("reply", "problem"), [({"finish_reason": "length"}, "cut off"), ({}, "is empty")])
async def test_an_answer_that_is_cut_off_or_empty_is_a_failure(project, model, reply, problem):
    model.say("Once upon" if reply else " ", **reply)
    assert problem in (await run_skill(project, "x: {tool: llm.generate, with: {prompt: Write}}")).error


async def test_a_cached_result_brings_its_artifact_or_is_made_again(project, studio):
    steps = """
        say: {tool: speech.tts, with: {text: Hello there, format: wav}, cache: 1h}
        hear: {tool: speech.asr, with: {audio: "{{ steps.say.artifact }}"}}
    """
    async with project.applied(one_skill(steps)) as platform:
        for requests, removed in ((2, False), (3, True), (5, False)):
            run = await platform.run("a", skill="s")
            assert (run.error, len(studio.requests)) == (None, requests)
            [sound] = await platform.artifacts.list(run.id)
            assert (await platform.artifacts.get(run.id, sound.name)).content == SOUND
            if removed:
                shutil.rmtree(platform.core.folder.artifacts)
