from contextlib import aclosing
from unittest import mock

import pytest

from agentsd.service.beginnings import Beginnings
from agentsd.store.runs import GetRun
from agentsd.store.timeline import RunEvents
from tests.support.protocols import served
from tests.support.sandbox import PATIENCE, eventually


@pytest.mark.parametrize("large", [False, True])
async def test_the_reader_of_a_new_run_needs_no_query_unless_its_events_are_large(project, model, large):
    async with served(project) as server:
        runs, core = server.platform.runs, server.platform.core
        model.say("Too late.", delay=PATIENCE)
        run = await runs.start("b", "Hi " * (50_000 if large else 1), stream=True)
        await eventually(lambda: model.requests)
        stored = await runs.timeline(run=run.id)
        async with aclosing(runs.events(run.id)) as items:
            with mock.patch.object(core.store, "ask", wraps=core.store.ask) as ask:
                assert [await anext(items) for _ in stored] == stored
            assert any(isinstance(it.args[0], GetRun | RunEvents) for it in ask.call_args_list) == large
            await runs.cancel(run.id)
            *rest, last = [it async for it in items]
        assert [*stored, *rest] == await runs.timeline(run=run.id) and last.status == "cancelled"
        assert core.shared(Beginnings).rows(run.id) is None
