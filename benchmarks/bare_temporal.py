"""The baseline for benchmarks/cluster.py: a Temporal worker whose workflow makes one empty activity for each step."""

import sys
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

QUEUE = "bare"


@activity.defn
async def step(number: int) -> int:
    return number


@workflow.defn(sandboxed=False)
class Steps:
    @workflow.run
    async def run(self, count: int) -> int:
        for number in range(count):
            last = await workflow.execute_activity(step, number, start_to_close_timeout=timedelta(minutes=1))
        return last


async def main(target):
    await Worker(await Client.connect(target), task_queue=QUEUE, workflows=[Steps], activities=[step]).run()


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1]))
