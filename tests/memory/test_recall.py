from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd.memory import shelves
from agentsd.memory.dates import periods
from agentsd.memory.terms import Analyzer
from agentsd.service.items import Turn
from tests.support.recalling import WORDS, agents, embedded, embedder, find, keep, texts


async def test_words_are_found_whatever_their_form_accent_or_script(project):
    notes = {
        "deploying": "We deploy on Fridays",
        "buy": "Ada bought a bicycle",
        "cafe ZURICH": "Das Café in Zürich",
        "Łódź": "A trip to lodz",
        "天气": "今天北京的天气很好",
        "猫": "私は猫が好きです",
        "서울": "서울에서 만나요",
        "किताब": "यह किताब अच्छी है",
        "E4711": "error_code=ｅ４７１１",
    }
    async with project.applied(agents(WORDS)) as platform:
        await keep(platform, *notes.values())
        assert {query: await texts(platform, query) for query in notes} == {it: [notes[it]] for it in notes}
        assert await find(platform, "submarine") == await find(platform, " ") == []
        [hit] = await find(platform, "bicycle")
        assert (hit["key"], hit["kind"], hit["fallback"]) == (None, "note", None)
        assert 0 < hit["score"] <= 1


async def test_a_key_replaces_and_a_deleted_item_is_not_found(project):
    async with project.applied(agents(WORDS)) as platform, project.open() as other:
        await keep(platform, {"key": "home", "text": "Ada lives in Paris"}, "Ada lives for chess", "Bo lives here")
        assert await texts(platform, "Paris") == ["Ada lives in Paris"]
        await other.items.remember("a", "Ada lives in Oslo", key="home")
        assert await texts(platform, "Paris") == []
        assert [hit["key"] for hit in await find(platform, "Oslo")] == ["home"]

        first = await other.items.list("a", limit=2)
        rest = await other.items.list("a", before=first.next)
        assert [it.text for it in first.items + rest.items] == [
            "Ada lives in Oslo",
            "Bo lives here",
            "Ada lives for chess",
        ]
        assert rest.next is None
        for item in first.items:
            await other.items.delete("a", item.id)
        assert await texts(platform, "lives", limit=1) == ["Ada lives for chess"]
        with pytest.raises(NotFound, match="has no item"):
            await other.items.delete("b", rest.items[0].id)


async def test_no_item_reaches_another_agent_or_user(project, model, monkeypatch):
    monkeypatch.setattr(shelves, "MAX_BYTES", 0)  # so that indexes are also let go and loaded again
    async with project.applied(agents(WORDS)) as platform:
        for agent, user in (("a", "ada"), ("a", "bo"), ("a", None), ("b", "ada")):
            await keep(platform, {"key": "same", "text": f"secret of {agent} {user}"}, agent=agent, user=user)
        for user in ("ada", None):
            model.say("Noted.")
            await platform.run("a", f"secret told by {user}", thread="t", user=user)

        await platform.items.remember("a", "secret for all", everyone=True)
        await platform.items.remember("a", "secret of its own")
        with pytest.raises(InvalidInput, match="not both"):
            await platform.items.remember("a", "secret", user="ada", everyone=True)

        async def secrets(agent, user):
            return set(await texts(platform, "secret", agent=agent, user=user)) - {"Noted."}

        assert await secrets("a", "ada") == {"secret of a ada", "secret told by ada", "secret for all"}
        assert await secrets("a", "bo") == {"secret of a bo", "secret for all"}
        assert await secrets("a", None) == {
            "secret of a None",
            "secret told by None",
            "secret for all",
            "secret of its own",
        }
        assert await secrets("b", "ada") == {"secret of b ada"}
        assert await secrets("b", "bo") == await secrets("b", None) == set()


async def test_what_others_keep_moves_no_score_and_costs_a_user_nothing(project, model):
    embedder(project, model)
    async with project.applied(agents()) as platform:
        await platform.items.remember("a", "The office sells tea", everyone=True)
        await keep(platform, "I like tea", user="ada")
        before = await find(platform, "does Zed like tea?", user="ada")
        for user in (None, "bo"):
            await keep(platform, {"text": "Zed: tea, always tea", "thread": "t"}, user=user)
        assert await find(platform, "does Zed like tea?", user="ada") == before
        assert (len(before), [text for text in embedded(model) if "always" in text]) == (2, [])


async def test_a_transcript_is_understood_with_stamps_and_with_no_thread(project):
    said = [*[("Bo", "Good for you."), ("Ada", "Thanks.")] * 2, ("Bo", "What is your dog called?")]
    said += [("Ada", "Rex, after my uncle."), ("Bo", "Good for you.")]
    forms = ("{}: {}", "[1:56 pm on 8 May, 2023] {}: {}", "2023-05-08 13:56 - {}: {}", "{} (8 May, 13:56): {}")
    async with project.applied(agents(WORDS)) as platform:
        for user, form in zip("uvwx", forms, strict=True):
            await keep(platform, *(form.format(*line) for line in said), user=user)
            assert "Rex" in (await texts(platform, "Ada's dog", user=user))[0], form
        await keep(platform, "Colour: blue", "Pet: a dog", "Pet: a cat", "Pet: a hen", user="y")
        assert await texts(platform, "cat", user="y") == ["Pet: a cat"]


async def test_a_thread_keeps_what_was_said_and_not_what_tools_gave(project, model):
    async with project.applied(agents(WORDS)) as platform:
        model.call(("memory_get", {"key": "k", "default": "from a tool"}))
        model.say("Try the harbour.")
        attached = project.write("notes.txt", "an attachment")
        await platform.run("a", "Where can I eat fish?", thread="t", user="ada", attachments=[attached])
        turns = (await platform.items.list("a", kind="turn")).items
        assert [(it.speaker, it.text, it.thread, it.user) for it in turns] == [
            ("assistant", "Try the harbour.", "t", "ada"),
            ("user", "Where can I eat fish?", "t", "ada"),
        ]


async def test_an_answer_is_found_by_its_question_and_by_its_speaker(project):
    async with project.applied(agents(WORDS)) as platform:
        said = [("Bo", "What is your dog called?"), ("Ada", "Rex, after my uncle."), *[("Bo", "Good for you.")] * 3]
        await platform.items.append("a", "call", [Turn(text, speaker) for speaker, text in said], user="u")
        await platform.items.append("a", "other", [Turn("It rains again.", "Ada")], user="u")
        assert await texts(platform, "the name of Ada's dog", user="u", limit=1) == ["Rex, after my uncle."]
        assert "It rains again." not in await texts(platform, "dog", user="u")

        with pytest.raises(InvalidInput, match="not blank"):
            await platform.items.append("a", "call", [Turn("zebra"), Turn(" ")], user="u")
        assert await texts(platform, "zebra", user="u") == []


async def test_a_match_lends_to_two_turns_each_way_in_a_long_thread(project):
    async with project.applied(agents(WORDS)) as platform:
        await platform.items.append("a", "t", [Turn("zebra" if it == 20 else f"line {it}") for it in range(40)])
        first, *near = await texts(platform, "zebra")
        assert (first, sorted(near)) == ("zebra", ["line 18", "line 19", "line 21", "line 22"])


async def test_time_orders_what_matches_alike(project):
    yesterday = (datetime.now(UTC) - timedelta(1)).isoformat()
    async with project.applied(agents(WORDS)) as platform:
        await keep(
            platform,
            {"text": "The plan is gold", "at": "2024-03-02"},
            {"text": "The plan is silver", "at": "2023-05-08T10:00:00+02:00"},
            {"text": "Lunch with Bo", "at": yesterday},
        )
        assert await texts(platform, "plan") == ["The plan is gold", "The plan is silver"]
        assert await texts(platform, "the plan in May 2023") == ["The plan is silver", "The plan is gold"]
        assert await texts(platform, "what happened this week or last week?") == ["Lunch with Bo"]
        run = await platform.run("a", skill="keep", inputs={"notes": [{"text": "x", "at": "soon"}]})
        assert "`at` must be an ISO date or time" in run.error


@pytest.mark.parametrize(
    ("text", "start", "days"),
    [
        ("on 8 may, 2023", "2023-05-08", 1),
        ("may 8th 2023", "2023-05-08", 1),
        ("2023-05-08", "2023-05-08", 1),
        ("in feb 2024", "2024-02-01", 29),
        ("in december", "2026-12-01", 31),
        ("during 2022", "2022-01-01", 365),
        ("yesterday", "2027-03-09", 1),
        ("last week", "2027-03-01", 7),
        ("last friday", "2027-03-05", 1),
        ("three months ago", "2026-12-01", 31),
        ("a year ago", "2026-01-01", 365),
    ],
)
def test_a_query_names_a_period(text, start, days):
    [(first, last)] = periods(
        f"you may know what happened {text}, or on 31 june", datetime(2027, 3, 10, 12, tzinfo=UTC)
    )
    assert (first.date().isoformat(), (last - first).days) == (start, days)


@given(st.text())
def test_no_text_before_a_word_hides_it(text):
    assert "cafe" in Analyzer().terms(f"{text} CAFÉS")


async def test_a_chat_model_reranks_and_its_failure_is_told(project, model):
    async with project.applied(agents("{embedding: false, rerank: default}")) as platform:
        await keep(platform, "tea tea tea", "tea and cake")
        model.say("The best is: [2, 9]")
        assert await texts(platform, "tea") == ["tea and cake", "tea tea tea"]
        model.say("I cannot tell.")
        first, _ = await find(platform, "tea")
        assert first["text"] == "tea tea tea"
        assert "not reranked" in first["fallback"]


def test_commands_keep_list_search_and_delete(project):
    project.manifests(agents(WORDS))
    project.cli("apply", "--yes")
    turns = project.write("turns.json", '\ufeff[{"text": "I keep bees", "at": "2024-01-01T10:00:00Z"}]')
    [turn] = project.cli("memory", "append", "a", "call", turns, "--user", "ada", "--json").json
    project.cli("memory", "remember", "a", "Bees need water")
    assert "I keep bees" in project.cli("memory", "search", "a", "bee", "--user", "ada").stdout
    project.cli("memory", "delete-item", "a", turn)
    assert [it["text"] for it in project.cli("memory", "items", "a", "--json").json["items"]] == ["Bees need water"]
