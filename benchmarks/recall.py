"""A recall over many items, against DuckDB's own brute-force query over the same vectors.

    python -m benchmarks.recall [--items 100000] [--rerank local/NAME]

The texts are made-up turns, whose words follow Zipf's law. Their vectors are random, since embedding so many takes
minutes and bears on no timing here. Queries go through the real local model, and its time is taken apart.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import numpy as np

from agentsd import Platform
from agentsd.models.embeddings import LOCAL
from agentsd.models.local import DEFAULT_EMBEDDING
from agentsd.service.items import Turn
from agentsd.store.search import ReadNews, Scope
from agentsd.store.vectors import KeepVectors

TARGET = 0.5
DIMENSIONS = 384
QUERIES = 40
MANIFESTS = """
kind: Agent
name: a
skills: [find]
grants: [{allow: memory.recall}]
---
kind: Skill
name: find
inputs: {query: string}
steps:
  found: {tool: memory.recall, with: {query: "{{ inputs.query }}", limit: 10}}
output: "{{ steps.found }}"
"""


def sentences(random: np.random.Generator, count: int, length: int) -> list[str]:
    """The commonest word is in a sixth of the turns, as the commonest in English is once stop words are left out."""
    odds = 1 / np.arange(15, 30_015)
    return [" ".join(f"w{it}" for it in row) for row in random.choice(len(odds), (count, length), p=odds / odds.sum())]


async def fill(platform: Platform, vectors: np.ndarray, random: np.random.Generator) -> None:
    lines = sentences(random, len(vectors), 20)
    for start in range(0, len(lines), 500):
        turns = [Turn(line, ("Ada", "Bo")[index % 2]) for index, line in enumerate(lines[start : start + 500])]
        await platform.items.append("a", f"thread-{start}", turns)
    store, rows, last = platform.core.store, iter(vectors.astype("<f2")), 0
    while entries := (await store.ask(ReadNews(Scope("a"), last))).entries:
        await store.ask(KeepVectors("a", LOCAL + DEFAULT_EMBEDDING, {it[0]: next(rows).tobytes() for it in entries}))
        last = entries[-1][0]


def brute_force(file: Path, vectors: np.ndarray) -> float:
    """With DuckDB's default settings, so on every core, and with the table in its cache."""
    with duckdb.connect(file) as db:
        db.register(
            "flat", {"id": np.arange(len(vectors))} | {f"c{it}": vectors[:, it].copy() for it in range(DIMENSIONS)}
        )
        columns = ", ".join(f"c{it}" for it in range(DIMENSIONS))
        db.execute(f"CREATE TABLE vectors AS SELECT id, array_value({columns}) AS vector FROM flat; CHECKPOINT")
        query = f"SELECT id FROM vectors ORDER BY array_inner_product(vector, ?::FLOAT[{DIMENSIONS}]) DESC LIMIT 10"
        times = []
        for vector in vectors[:QUERIES].tolist():
            start = time.perf_counter()
            db.execute(query, [vector]).fetchall()
            times.append(time.perf_counter() - start)
        return median(times)


class Stopwatch:
    """Adds up the time spent in a function."""

    def __init__(self, function: Callable[..., Awaitable[Any]]) -> None:
        self._function = function
        self.seconds = 0.0

    async def __call__(self, *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        try:
            return await self._function(*arguments, **options)
        finally:
            self.seconds += time.perf_counter() - start


async def worst_delay(work: Awaitable[Any]) -> tuple[Any, float]:
    """The work's result, and the longest that the event loop kept a timer waiting meanwhile."""
    task, worst = asyncio.ensure_future(work), 0.0
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.002)
        worst = max(worst, time.perf_counter() - start - 0.002)
    return task.result(), worst


async def measure(platform: Platform, queries: list[str], reranker: str | None) -> dict[str, float]:
    local = platform.core.gateway.local
    await local.embed(DEFAULT_EMBEDDING, ["so that it is loaded"])
    embed = local.embed = Stopwatch(local.embed)

    async def recall(query: str) -> tuple[float, float, list[str]]:
        """A whole run's seconds without embedding, those of embedding, and the texts."""
        embed.seconds, start = 0.0, time.perf_counter()
        run = await platform.run("a", skill="find", inputs={"query": f"what did Ada say of {query}?"})
        seconds = time.perf_counter() - start
        if run.error or len(run.output) != 10 or run.output[0]["fallback"]:
            sys.exit(f"the recall went wrong: {run.error or run.output}")
        return seconds - embed.seconds, embed.seconds, [hit["text"] for hit in run.output]

    async def after_adding(query: str) -> float:
        await platform.items.remember("a", f"new {query}")
        seconds, _, found = await recall(f"new {query}")
        if f"new {query}" not in found:
            sys.exit("a new item was not found")
        return seconds

    (first, _, _), loading_delay = await worst_delay(recall(queries[0]))
    warm = [await recall(query) for query in queries]
    _, delay = await worst_delay(asyncio.gather(*map(recall, queries)))
    figures = {
        "a recall, as a whole run": median(seconds for seconds, _, _ in warm),
        "embedding its query, apart": median(seconds for _, seconds, _ in warm),
        "a recall after adding one item": median([await after_adding(query) for query in queries[:10]]),
        "the first recall, which loads the index": first,
        "the event loop's worst delay while it loads": loading_delay,
        f"the same, under {len(queries)} recalls at once": delay,
    }
    if reranker:
        rerank, texts = Stopwatch(local.rerank), [text for _, _, found in warm[:3] for text in found]
        for query in queries[:2]:
            rerank.seconds = 0.0
            await rerank(reranker.removeprefix(LOCAL), query, texts)
        figures["reranking 30 results, apart"] = rerank.seconds
    return figures


async def main(items: int, reranker: str | None) -> bool:
    random = np.random.default_rng(0)
    vectors = random.standard_normal((items, DIMENSIONS), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with tempfile.TemporaryDirectory() as root:
        baseline = brute_force(Path(root, "baseline.duckdb"), vectors)
        Path(root, "agents.d").mkdir()
        Path(root, "agents.d", "main.yaml").write_text(MANIFESTS)
        async with Platform.open(root) as platform:
            await platform.apply(await platform.plan())
            await fill(platform, vectors, random)
        async with Platform.open(root) as platform:
            figures = await measure(platform, sentences(random, QUERIES, 5), reranker)
    for label, seconds in ({"DuckDB's brute-force query": baseline} | figures).items():
        print(f"{label:48}{seconds * 1000:9.1f} ms")
    ratio = next(iter(figures.values())) / baseline
    print(f"\nOver {items:,} items a recall takes {ratio:.2f} of DuckDB's time. The target is {TARGET} at 100,000.")
    return ratio <= TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--rerank", metavar="local/NAME", help="also time this cross-encoder")
    options = parser.parse_args()
    sys.exit(not asyncio.run(main(options.items, options.rerank)))
