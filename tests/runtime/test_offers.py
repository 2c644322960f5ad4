from tests.support.skills import tool_results

TOPICS = ["invoices", "weather", "flights", "recipes", "football", "stocks", "holidays", "podcasts", "taxes", "trains"]


def offered(request):
    return {tool["function"]["name"]: tool["function"] for tool in request["tools"]}


async def test_an_agent_with_many_skills_is_offered_the_relevant_ones_and_can_search_for_the_rest(project, model):
    skills = [
        f"{{kind: Skill, name: s{number}, description: Look up {topic}., steps: {{x: {{value: {topic}}}}}}}"
        for number, topic in enumerate(TOPICS)
    ]
    agent = "{kind: Agent, name: a, max_tools: 3, grants: [{allow: skill.*}, {deny: skill.s8}]}"
    model.call(("search_tools", {"query": "train timetable"}), ("search_tools", {"query": "tax"}))
    model.call(("skill_s9", {}), ("skill_s5", {}), ("skill_s8", {}))
    model.say("Done")
    async with project.applied("\n---\n".join([agent, *skills])) as platform:
        assert (await platform.run("a", "Is my flight delayed by the Weather?")).output == "Done"

    first, second, last = model.requests
    assert list(offered(first)) == ["skill_s1", "skill_s2", "search_tools"]
    assert "9 tools" in offered(first)["search_tools"]["description"]
    assert len(offered(second)) == 3 and "skill_s9" in offered(second)
    found, hidden, called, unshown, denied = tool_results(last)
    assert (found, hidden) == ("You can now call:\nskill_s9: Look up trains.", "No tool fits those words. Try others.")
    assert (called, unshown, "denied" in denied) == ("trains", "stocks", True)


async def test_arguments_that_the_grants_fix_are_hidden_and_filled_in(project, model):
    project.tools("""
        @tool
        def post(repo: str, number: int, draft: bool, label: str, text: str = "") -> list:
            return [repo, number, draft, label]
    """)
    fixed = "repo: '007', number: 7, draft: false"
    grants = f"[{{allow: t.post, where: {{{fixed}, label: bug}}}}, {{allow: t.post, where: {{{fixed}, label: docs}}}}]"
    model.call(("t_post", {"label": "bug"}), ("t_post", {"label": "bug", "repo": "other"}))
    model.say("Done")
    async with project.applied(f"{{kind: Agent, name: a, grants: {grants}}}") as platform:
        await platform.run("a", "Post")

    schema = offered(model.requests[0])["t_post"]["parameters"]
    assert (list(schema["properties"]), schema["required"]) == (["label", "text"], ["label"])
    filled, overridden = tool_results(model.requests[1])
    assert (filled, "denied" in overridden) == ('["007",7,false,"bug"]', True)
