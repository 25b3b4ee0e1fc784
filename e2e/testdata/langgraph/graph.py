"""A support agent: the model looks an order up, and a rule decides what becomes of its answer."""

import contextlib
import dataclasses
import os
import pathlib
import sqlite3

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy

import retake


@dataclasses.dataclass
class Order:
    number: int
    status: str


@tool
@retake.tool
def find_order(number: int) -> Order:
    """Looks an order up."""
    pathlib.Path("tool-ran").touch()
    with contextlib.closing(sqlite3.connect("file:shop.db?mode=ro", uri=True)) as db:
        return Order(*db.execute("select number, status from orders where number = ?", [number]).fetchone())


@retake.tool
def is_vip(customer: str) -> bool:
    pathlib.Path("tool-ran").touch()
    return False


model = ChatOpenAI(model="m", streaming=True).bind_tools([find_order])


@retake.step
def think(state: MessagesState):
    return {"messages": model.invoke([("system", os.environ.get("PROMPT", "Be brief.")), *state["messages"]])}


@retake.step
def route(state: MessagesState) -> str:
    if state["messages"][-1].tool_calls:
        return "tools"
    return "escalate" if is_vip(os.environ.get("CUSTOMER", "Ann")) else "send"


builder = StateGraph(MessagesState)
builder.add_node(think, retry_policy=RetryPolicy(initial_interval=0, jitter=False, max_attempts=2))
builder.add_node("tools", ToolNode([find_order]))
builder.add_node("send", lambda state: {"messages": ("ai", "sent: " + state["messages"][-1].content)})
builder.add_node("escalate", lambda state: {"messages": ("ai", "escalated")})
builder.add_edge(START, "think")
builder.add_edge("tools", "think")
builder.add_conditional_edges("think", route, ["tools", "send", "escalate"])
graph = builder.compile()


def answer():
    return graph.invoke({"messages": "Where is order 1041?"})["messages"][-1].content


def test_answer():
    assert answer().startswith("sent: ")


if __name__ == "__main__":
    print(answer())
