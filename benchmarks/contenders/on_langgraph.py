"""LangGraph on SQLite, with `durability="sync"`."""

import asyncio
import operator
import os
import sys
import uuid
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send

os.environ["LANGSMITH_TRACING"] = "false"


class State(TypedDict, total=False):
    n: int
    steps: int
    parts: Annotated[list[dict[str, int]], operator.add]


async def step(state: State):
    return {"n": state["n"] + 1}


async def again(state: State):
    return "step" if state["n"] < state["steps"] else END


async def spread(state: State):
    return [Send("part", {"n": index}) for index in range(state["steps"])]


async def part(state: State):
    return {"parts": [{"n": state["n"] + 1}]}


async def join(state: State):
    return {"n": len(state["parts"])}


async def invoke(graph, state, steps):
    config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": steps + 10}
    return await graph.ainvoke(state, config, durability="sync")


def looping():
    """Checkpoints grow with the number of nodes, so a long run is fastest as a loop on one."""
    return StateGraph(State).add_node("step", step).add_edge(START, "step").add_conditional_edges("step", again)


@asynccontextmanager
async def graphs(variant, folder):
    line = StateGraph(State).add_sequence([(f"s{index}", step) for index in range(10)]).add_edge(START, "s0")
    fan = StateGraph(State).add_node("part", part).add_node("join", join)
    fan.add_conditional_edges(START, spread).add_edge("part", "join")

    async def count(graph, steps):
        return (await invoke(graph, {"n": 0, "steps": steps}, steps))["n"]

    async with AsyncSqliteSaver.from_conn_string(str(folder / "store.sqlite")) as saver:
        lined, looped, fanned = (graph.compile(checkpointer=saver) for graph in (line, looping(), fan))
        yield lambda steps: count(lined if steps == 10 else looped, steps), lambda width: count(fanned, width)


@asynccontextmanager
async def loop(variant, folder, url):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import ToolNode, tools_condition

    @tool
    async def add(n: int) -> dict[str, int]:
        """Add one."""
        return {"n": n + 1}

    model = ChatOpenAI(model="gpt-4o-mini", base_url=url, api_key="unused", use_responses_api=False).bind_tools([add])

    async def ask(state: MessagesState):
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node("model", ask).add_node("tools", ToolNode([add]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    async with AsyncSqliteSaver.from_conn_string(str(folder / "store.sqlite")) as saver:
        agent = graph.compile(checkpointer=saver)

        async def run():
            return (await invoke(agent, {"messages": [("user", "go")]}, 20))["messages"][-1].content

        yield run


def cold(variant, folder):
    return [sys.executable, "-m", __name__, str(folder)]


async def one_step(folder):
    async with AsyncSqliteSaver.from_conn_string(str(folder / "store.sqlite")) as saver:
        print((await invoke(looping().compile(checkpointer=saver), {"n": 0, "steps": 1}, 1))["n"])


if __name__ == "__main__":
    asyncio.run(one_step(Path(sys.argv[1])))
