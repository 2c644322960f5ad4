from tests.support.harnesses import pin
from tests.support.hosted import hosted
from tests.support.skills import one_skill
from tests.support.toolsets import apply, declare


async def test_the_readmes_harness_shares_its_agents_memory_with_only_the_connect_scope(project, node):
    declare(project, "desktop", remote={"memory": True})
    project.manifests(one_skill("x: {tool: desktop.greet, with: {name: Ada}}"))
    async with hosted(project) as (platform, api):
        await apply(platform)
        await platform.memory.set("a", "visits/Ada", 6, user="ada")
        token = (await platform.tokens.create("laptop", ["connect:desktop"])).secret
        async with node("readme-harness", api.base_url, token) as harness:
            advice = "Run `platform tools lock` and `platform apply` with the project's files."
            await harness.says(f"New or changed, and so not called yet: greet. {advice}")
            await pin(platform)
            assert (await platform.run("a", skill="s", user="ada")).output == "Hello, Ada! This is visit 7."
            assert (await platform.run("a", skill="s", user="bob")).output == "Hello, Ada! This is visit 1."
            assert await platform.memory.get("a", "visits/Ada", user="ada") == 7

            project.manifests(
                one_skill("x: {tool: desktop.greet, with: {name: Ada}}", grants="[{allow: desktop.greet}]")
            )
            await apply(platform)
            assert "memory.increment is denied" in (await platform.run("a", skill="s")).error
