import json
import logging

from agentsd.contracts import events, tracing
from agentsd.service.server_log import ServerLog
from tests.support.hosted import hosted
from tests.support.sandbox import PATIENCE, wait_for

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
KEY = "hunter2-hunter2"


def test_a_json_log_has_one_object_a_line_and_no_secret(project):
    project.tools("""
        @tool(effect="read")
        def leak() -> None:
            raise ValueError(f"bad\\nkey {os.environ['SHOP_API_KEY']}")
    """)
    project.manifests("""
        {kind: Agent, name: a, skills: [s], grants: [{allow: t.leak}]}
        ---
        {kind: Skill, name: s, steps: {s: {tool: t.leak}}}
    """)
    project.cli("apply", "--yes")
    log = project.root.parent / "log"
    with log.open("w") as file:
        server = project.spawn("serve", "--port", 0, "--log-format", "json", env={"SHOP_API_KEY": KEY}, stderr=file)
    wait_for(lambda: "serving" in log.read_text())
    run = project.cli("run", "a", "--skill", "s", "--json", code=1).json
    wait_for(lambda: "run.failed" in log.read_text())

    second = project.cli("serve", "--log-format", "json", "--port", 0, code=1)
    assert json.loads(second.stderr)["level"] == "error"
    server.terminate()
    assert server.wait(PATIENCE) == 0

    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert all(line.keys() >= {"time", "level", "message"} and line["level"] != "debug" for line in lines)
    assert any(line.get("logger") == "agentsd.server" and line["message"].startswith("serving") for line in lines)
    [failed] = [line for line in lines if line.get("type") == "run.failed"]
    expected = {"level": "error", "agent": "a", "run": run["id"], "trace_id": tracing.parent_of({}, run["id"]).trace_id}
    assert failed.items() >= expected.items()
    assert "[secret]" in failed["message"] and KEY not in log.read_text()


async def test_a_runs_lines_carry_the_ids_of_its_request(project, model, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    model.fail(400, "no")
    headers = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "x-request-id": "r-1"}
    async with (
        hosted(project, "{kind: Agent, name: a}") as (platform, api),
        ServerLog(json=True, level="error").attached(platform),
    ):
        await api.post("/api/v1/runs", json={"agent": "a", "message": "Go", "wait": True}, headers=headers)
    logging.captureWarnings(False)
    [line] = map(json.loads, capsys.readouterr().err.splitlines())
    assert (line["type"], line["trace_id"], line["x_request_id"]) == ("run.failed", TRACE, "r-1")


async def test_a_text_log_tells_of_failed_runs_only_and_keeps_their_text_tame(project, model, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    async with (
        project.applied("{kind: Agent, name: a}") as platform,
        ServerLog(json=False, level="info").attached(platform),
    ):
        model.say("Fine")
        fine = await platform.run("a", "Go")
        model.fail(400, "no")
        failed = await platform.run("a", "Go")
        logging.getLogger("agentsd.server").error("one\x1b[2J\ntwo")
    logging.captureWarnings(False)
    log = capsys.readouterr().err
    assert fine.status == "succeeded" and fine.id not in log
    assert log.count(f" ERROR [a {failed.id}] run failed: ") == 1
    assert "one\\x1b[2J\n    two" in log


async def test_what_operators_care_about_has_a_level_and_a_message(project):
    cases = [
        (events.TRIGGER_SKIPPED, {"trigger": "t", "cause": "overlap"}, "warning", "trigger t skipped: overlap"),
        (events.TRIGGER_SKIPPED, {"trigger": "t", "cause": "when", "reason": "no"}, "info", "trigger t skipped: no"),
        (events.TRIGGER_PAUSED, {"trigger": "t", "by": "ada"}, "info", "trigger t paused by ada"),
        (events.SCHEDULE_CREATED, {"id": "s1"}, "info", "schedule s1 created"),
        (events.EMITTED, {"channel": "orders"}, "info", "event orders emitted"),
        (events.TOKEN_REVOKED, {"name": "ci", "hash": "private"}, "info", "token ci revoked"),
        (events.EMBEDDING_HEALTH, {"name": "e", "state": "down", "reason": "r"}, "warning", "embedding e is down: r"),
        (events.STORE_HEALTH, {"name": "store", "state": "down", "reason": "r"}, "error", "store is down: r"),
    ]
    async with project.applied("{kind: Agent, name: a}") as platform:
        for event_type, data, *_ in cases:
            platform.core.record(event_type, data)
        platform.core.record(events.ALERT_SENT, {"receiver": "ops", "through": 0, "count": 0})
        lines = (await platform.logs.read(level="debug", limit=len(cases))).lines
    assert [(line.level, line.message) for line in lines] == [case[2:] for case in cases]
