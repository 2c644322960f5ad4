import asyncio
import re
from pathlib import Path

import pytest

from agentsd.contracts.errors import InvalidInput
from agentsd.store.sql import LockedQuery
from agentsd.store.views import VIEWS
from tests.support.sandbox import wait_for


def outline(span, depth=0):
    yield "  " * depth + f"{span.kind} {span.name} {span.status or '-'}" + f" #{span.attempt}" * (span.attempt > 1)
    for child in span.children:
        yield from outline(child, depth + 1)


async def test_a_trace_nests_attempts_items_and_sub_agents(shop, platform, busy_run):
    top = await platform.reports.trace(busy_run.id)
    lines = list(outline(top))
    lines[9:11] = sorted(lines[9:11])
    assert lines == [
        "run boss busy succeeded",
        "  step shaky succeeded",
        "    tool t.flaky failed",
        "    retry attempt 2 in 0s -",
        "    tool t.flaky succeeded #2",
        "  step ask succeeded",
        "    tool agent.helper admitted",
        "      run helper succeeded",
        "        model openai/scripted succeeded",
        "          tool t.note succeeded",
        "          tool t.send denied",
        "        model openai/scripted succeeded",
        "  step both succeeded",
        *["    tool skill.quick admitted", "      step note succeeded", "        tool t.note succeeded"] * 2,
    ]
    assert (top.result, top.usage.tokens) == ("Done.", 30)
    text = (await asyncio.to_thread(shop.cli, "trace", busy_run.id)).stdout
    assert re.search(r'tool t.note at turn1.1: succeeded, \d.*\n.*in  {"text":"from helper"}\n.*out FROM HELPER', text)
    assert "30 tokens, 2 calls with no known price" in text


async def test_a_trace_shows_a_wait_and_its_answer(platform):
    run = await platform.run("boss", skill="gated")
    await platform.waits.decide(run.id, "approve")
    assert list(outline(await platform.reports.trace(run.id)))[1:] == [
        "  step send succeeded",
        "    wait waiting for approval of t.send approve",
        "    tool t.send succeeded",
    ]


def test_a_trace_and_the_views_show_a_call_that_a_crash_cut_short(shop):
    shop.cli("apply", "--yes")
    process = shop.spawn("run", "boss", "--skill", "slow")
    wait_for(lambda: shop.ledger)
    process.kill()
    (shop.root / "go").touch()
    calls = "SELECT run, status FROM tool_calls WHERE tool = 't.hold' ORDER BY started_at"
    [call] = shop.cli("sql", calls, "--json").json
    shop.cli("resume", call["run"])
    step, recovery = shop.cli("trace", call["run"], "--json").json["children"]
    assert [(it["status"], it["attempt"]) for it in step["children"]] == [("interrupted", 1), ("succeeded", 2)]
    assert recovery["name"] == "recovered after its process died"
    assert [it["status"] for it in shop.cli("sql", calls, "--json").json] == ["unfinished", "succeeded"]


async def test_statistics_count_runs_tokens_failures_and_denials(shop, platform, model, busy_run):
    model.fail(400, "no")
    await platform.run("helper", "Again.")
    priced = f"model: openai/priced, base_url: '{model.url}', price: {{input: 1000, output: 2000}}"
    shop.write("agents.d/default-model.yaml", f"{{kind: Model, name: default, {priced}}}")
    await platform.apply(await platform.plan())
    model.say("Yes.")
    await platform.run("helper", "Once more.")

    stats = await platform.reports.stats()
    assert [(it.agent, it.by_status) for it in stats.runs] == [
        ("boss", {"succeeded": 1}),
        ("helper", {"succeeded": 2, "failed": 1}),
    ]
    assert stats.runs[0].p50_seconds == pytest.approx(
        (busy_run.ended_at - busy_run.created_at).total_seconds(), abs=1e-3
    )
    assert [(it.model, it.input_tokens, it.usd, it.unpriced_calls) for it in stats.spending] == [
        ("openai/priced", 10, pytest.approx(0.02), 0),
        ("openai/scripted", 20, 0, 2),
    ]
    assert [(it.calls, it.failures) for it in stats.models] == [(1, 0), (3, 1)]
    tools = {it.tool: (it.calls, it.failures, it.denials) for it in stats.tools}
    assert (tools["t.flaky"], tools["t.note"], tools["t.send"]) == ((2, 1, 0), (3, 0, 0), (1, 0, 1))
    assert (await platform.reports.stats("boss")).spending == []
    assert (await platform.reports.stats(since="0s")).runs == []
    assert "2 calls with no known price" in (await asyncio.to_thread(shop.cli, "stats")).stdout


async def test_the_views_have_real_times_json_and_current_names(shop, platform, busy_run):
    await platform.memory.set("helper", "city", {"name": "Oslo"})
    main = shop.root / "agents.d/main.yaml"
    renamed = main.read_text().replace("name: helper", "name: aide, renamed_from: helper")
    main.write_text(renamed.replace("agent.helper", "agent.aide"))
    await platform.apply(await platform.plan())

    async def rows(query):
        return (await platform.reports.sql(query)).rows

    assert await rows("SELECT agent, key, value FROM memory") == [["aide", "city", {"name": "Oslo"}]]
    assert await rows("SELECT number FROM Revisions WHERE applied_at > now() - INTERVAL 1 HOUR ORDER BY 1") == [
        [1],
        [2],
    ]
    assert await rows(
        "SELECT runs.agent, arguments ->> 'text', result FROM tool_calls JOIN runs ON runs.id = run "
        "WHERE parent IS NOT NULL AND tool_calls.status = 'succeeded' AND started_at BETWEEN created_at AND ended_at"
    ) == [["aide", "from helper", "FROM HELPER"]]
    assert await rows("SELECT reply ->> 'content', usd, 1.5 FROM model_calls ORDER BY started_at DESC LIMIT 1") == [
        ["Done.", None, 1.5]
    ]


async def test_the_manual_lists_each_views_columns(platform):
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    assert sorted(VIEWS) == [name for (name,) in (await platform.reports.sql("SHOW TABLES")).rows]
    for view in VIEWS:
        listed = re.search(rf"^\| `{view}` \|[^|]*\|([^|]*)\|", manual, re.MULTILINE)[1]
        assert re.findall(r"`(\w+)`", listed) == (await platform.reports.sql(f"FROM {view}")).columns


async def test_a_query_cannot_write_or_reach_a_file(shop, platform):
    refusals = {
        "DELETE FROM runs": "one SELECT",
        "SELECT 1; DROP VIEW runs": "one SELECT",
        "": "one SELECT",
        f"COPY runs TO '{shop.root}/out.csv'": "one SELECT",
        "SET enable_external_access = true": "one SELECT",
        f"FROM read_text('{shop.root}/.env')": "no file and no network",
        f"FROM glob('{shop.root}/*')": "no file and no network",
        "SELEC 1": "not valid SQL",
        "FROM menu": "menu does not exist! The tables are: runs, ",
    }
    for query, message in refusals.items():
        with pytest.raises(InvalidInput, match=message):
            await platform.reports.sql(query)
    assert not [*shop.root.glob("out.csv"), *shop.root.glob(".platform/scratch-*")]


async def test_a_query_is_limited_in_rows_time_and_memory(platform):
    table = await platform.reports.sql("SELECT range AS n, 1 AS n FROM range(1000000000000)", limit=2)
    assert (table.columns, table.rows, table.truncated) == (["n", "n_"], [[0, 1], [1, 1]], True)
    with pytest.raises(InvalidInput, match=r"more than 0\.1s"):
        await platform.reports.sql("SELECT sum(hash(range)) FROM range(1000000000000)", timeout="100ms")
    with pytest.raises(InvalidInput, match="of memory"):
        await platform.reports.sql("SELECT len(list(range)) FROM range(1000000000)")


def test_only_the_views_that_a_query_reads_are_copied():
    query = LockedQuery("SELECT count(*) AS events, 'memory' FROM (FROM main.runs) WHERE tool_calls > 0")
    query.close()
    assert query.views == ["runs"]
