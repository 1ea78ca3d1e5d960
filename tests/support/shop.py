"""A scripted support agent, and databases of its conversations."""

from langchain.agents import create_agent
from langchain_core.tools import tool

from backedge.examples.scripted import ScriptedModel, call
from support.databases import stock_saver


@tool
def refund(order: str) -> str:
    """Refund an order."""
    if order.startswith("X"):
        raise ConnectionError(f"the bank dropped request {order}")
    return f"Error: order {order} is {len(order) * 10} days old" if order.startswith("B") else f"refunded {order}"


@tool
def track(order: str) -> str:
    """Say where an order is."""
    return '{"error": {"message": "no such parcel"}}' if order.startswith("B") else "in Lisbon"


def _script(messages):
    if messages[-1].type == "tool":
        return f"Done: {messages[-1].text}"
    name, _, order = messages[-1].text.partition(" ")
    return [call(name, order=order)] if name in ("refund", "track") else "Hello."


AGENT = create_agent(ScriptedModel(script=_script), [refund, track], name="shop")


def converse(db, said, **metadata):
    """`said` holds by thread id a turn, or a list of them. `metadata` holds for each key a function of the id."""
    with stock_saver(db) as saver:
        agent = AGENT.copy({"checkpointer": saver})
        for thread_id, turns in said.items():
            given = {key: value(thread_id) for key, value in metadata.items()}
            for turn in [turns] if isinstance(turns, str) else turns:
                try:
                    agent.invoke(
                        {"messages": [("user", turn)]}, {"configurable": {"thread_id": thread_id}, "metadata": given}
                    )
                except ConnectionError:
                    break
    return db


def fill_shop(db):
    """Twenty threads, of which the eight with a `B` or an `X` in their id have the reward 0."""
    said = {f"A{n}": f"track A{n}" for n in range(10)} | {f"B{n}": f"refund B{'7' * n}" for n in range(1, 7)}
    said |= {"X1": "refund X-1", "X2": "refund X-22", "hello": ["hi", "track B9"], "long": ["track A1"] * 3}
    return converse(db, said, reward=lambda id_: int(id_[0] not in "BX"))
