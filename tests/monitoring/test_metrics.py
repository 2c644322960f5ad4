import json
import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from agentsd.contracts import events
from tests.support.hosted import hosted

DASHBOARD = Path(__file__).parents[2] / "examples" / "grafana" / "dashboard.json"
MANIFESTS = """
    {kind: Agent, name: a, grants: [{allow: memory.get, where: {key: open}}, {allow: memory.set, approval: required}]}
"""


async def test_labels_are_bounded_and_all_that_the_dashboard_asks_for_is_served(project, model):
    model.call(("memory_get", {"key": "open"}), ("memory_get", {"key": "shut"}), ("invented", {}))
    model.say("Done")
    model.call(("memory_set", {"key": "k", "value": 1}))
    async with hosted(project, MANIFESTS) as (platform, api):
        assert [(await platform.run("a", "Go")).status for _ in range(2)] == ["succeeded", "waiting"]
        record = platform.core.record
        for name in ("invented", "skill.invented"):
            record(events.TOOL_DENIED, {"tool": name, "error": "no"}, agent="a")
        for name in ("schedule:1", "schedule:2"):
            record(events.TRIGGER_FIRED, {"trigger": name})
        record(events.ALERT_SENT, {"receiver": "ops", "through": 0, "count": 1})
        record(events.RELOAD_CHANGED, {"state": "held", "cause": "widens", "reason": "r"})
        await platform.core.store.acknowledged()
        scraped = (await api.get("/metrics")).text

    samples = [sample for family in text_string_to_metric_families(scraped) for sample in family.samples]
    values = {(it.name.removeprefix("agentsd_"), *sorted(it.labels.values())): it.value for it in samples}
    assert values["tool_calls_total", "a", "denied", "memory.get"] == 1
    assert (values["tool_calls_total", "a", "denied", "other"], "invented" in scraped) == (2, False)
    assert values["trigger_events_total", "fired", "schedule:*"] == 2
    assert [values["runs_unfinished", "a", it] for it in ("queued", "running", "waiting")] == [0, 0, 1]
    assert values["tool_call_seconds_count", "memory.get"] == 1
    assert values["model_call_seconds_bucket", "+Inf", "openai/scripted"] == 3
    assert values["model_call_seconds_sum", "openai/scripted"] > 0
    assert values["reload", "held", "widens"] == values["reloads_total", "held"] == 1

    labels = {it.name: it.labels.keys() | {"job"} for it in samples}
    targets = [it for panel in json.loads(DASHBOARD.read_text())["panels"] for it in panel["targets"]]
    assert len(targets) > 10
    for target in targets:
        [metric] = set(re.findall(r"agentsd_\w+", target["expr"]))
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", target["expr"])))
        shown = re.findall(r"{{(\w+)}}", target["legendFormat"])
        assert {*grouped, *shown, *re.findall(r"(\w+)=", target["expr"])} <= labels[metric], target
