"""Fourteen small graphs, each with one mistake. The input chooses which of them runs."""

import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

from backedge.showcase import Settings

Builder: TypeAlias = StateGraph[Any]
Update: TypeAlias = dict[str, Any]


class Order(TypedDict, total=False):
    category: str
    price: int
    status: str
    tries: int
    tags: list[str]
    size: tuple[int, int]
    log: Annotated[list[str], operator.add]


class Chat(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


class PlainChat(TypedDict):
    messages: list[AnyMessage]  # No reducer.


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add, "what each node saw"]  # The reducer is not last.


def chain(state: type, *nodes: Callable[..., Any]) -> Builder:
    builder: Builder = StateGraph(state)
    for node in nodes:
        builder.add_node(node)
    for source, target in pairwise([START, *(node.__name__ for node in nodes)]):
        builder.add_edge(source, target)
    return builder


def receive(state: Order) -> Update:
    return {"status": "received", "tags": ["new"], "log": ["received"]}


def ship(state: Order) -> Update:
    return {"log": ["shipped"]}


def ask(state: Any) -> Update:
    return {"messages": [HumanMessage("Where is my parcel?")]}


def reply(state: Any) -> Update:
    return {"messages": [AIMessage("It is on its way.")]}


def dropped_key() -> Builder:
    def classify(state: Order) -> Update:
        return {"catgory": "books"}

    return chain(Order, classify)


def missing_reducer() -> Builder:
    return chain(PlainChat, ask, reply)


def ignored_reducer() -> Builder:
    def weigh(state: Notes) -> Update:
        return {"notes": ["2 kg"]}

    def measure(state: Notes) -> Update:
        return {"notes": ["30 cm"]}

    return chain(Notes, weigh, measure)


def duplicated_items() -> Builder:
    def pack(state: Order) -> Update:
        return {"log": [*state["log"], "packed"]}

    return chain(Order, receive, pack)


def write_conflict() -> Builder:
    def list_price(state: Order) -> Update:
        return {"price": 20}

    def sale_price(state: Order) -> Update:
        return {"price": 15}

    return chain(Order, receive, list_price).add_node(sale_price).add_edge("receive", "sale_price")


def no_progress() -> Builder:
    def pay(state: Order) -> Update:
        return {"status": "declined"}  # It never adds to `tries`.

    def wait(state: Order) -> None:
        return None

    def after_wait(state: Order) -> str:
        return "pay" if state.get("tries", 0) < 3 else END

    return chain(Order, pay, wait).add_conditional_edges("wait", after_wait, ["pay", END])


def unknown_route() -> Builder:
    def after_receive(state: Order) -> str:
        return "shipp"

    return chain(Order, receive).add_node(ship).add_conditional_edges("receive", after_receive)


def double_route() -> Builder:
    def screen(state: Order) -> Command[Literal["refuse"]]:
        return Command(goto="refuse")

    def refuse(state: Order) -> Update:
        return {"log": ["refused"]}

    return chain(Order, screen, ship).add_node(refuse)


def stalled_join() -> Builder:
    def check_stock(state: Order) -> Update:
        return {"log": ["in stock"]}

    def check_age(state: Order) -> Update:
        return {"log": ["old enough"]}

    def checks(state: Order) -> list[str]:
        return ["check_stock", "check_age"] if state.get("category") == "wine" else ["check_stock"]

    builder = chain(Order, receive).add_node(check_stock).add_node(check_age).add_node(ship)
    builder.add_conditional_edges("receive", checks, ["check_stock", "check_age"])
    return builder.add_edge(["check_stock", "check_age"], "ship")


def mutated_state() -> Builder:
    def flag(state: Order) -> Update:
        state["tags"].append("fragile")
        return {"status": "flagged"}

    return chain(Order, receive, flag)


def orphan_tool_call() -> Builder:
    def plan(state: Chat) -> Update:
        return {"messages": [AIMessage("", tool_calls=[{"name": "track", "args": {"order": 7}, "id": "call_1"}])]}

    return chain(Chat, ask, plan, reply)  # No node runs the tool.


@tool
def charge(amount: int) -> str:
    """Pretend to charge the customer's card."""
    return f"charged {amount}"


def repeated_on_resume() -> Builder:
    def checkout(state: Order) -> Update:
        receipt = charge.invoke({"amount": 20})
        return {"log": [receipt], "status": str(interrupt("Ship this order?"))}

    return chain(Order, checkout)


def state_bloat() -> Builder:
    def crawl(state: Order) -> Update:
        return {"log": ["<p>A whole page.</p>" * 1_500], "tries": state.get("tries", 0) + 1}

    def after_crawl(state: Order) -> str:
        return "crawl" if state["tries"] < 12 else END

    return chain(Order, crawl).add_conditional_edges("crawl", after_crawl, ["crawl", END])


def lossy_type() -> Builder:
    def measure(state: Order) -> Update:
        return {"size": (30, 20)}

    return chain(Order, measure)


GRAPHS = {
    make.__name__.replace("_", "-"): make
    for make in (
        dropped_key,
        missing_reducer,
        ignored_reducer,
        duplicated_items,
        write_conflict,
        no_progress,
        unknown_route,
        double_route,
        stalled_join,
        mutated_state,
        orphan_tool_call,
        repeated_on_resume,
        state_bloat,
        lossy_type,
    )
}


class Choice(TypedDict):
    mistake: str


def chosen(state: Choice) -> str:
    if state.get("mistake") not in GRAPHS:
        raise ValueError(f'Give an input such as {{"mistake": "dropped-key"}}. The mistakes are: {", ".join(GRAPHS)}.')
    return state["mistake"]


def build(settings: Settings) -> CompiledStateGraph[Any]:
    builder: Builder = StateGraph(Choice)
    for code, make in GRAPHS.items():
        builder.add_node(code, make().compile()).add_edge(code, END)
    builder.add_conditional_edges(START, chosen, list(GRAPHS))
    # The endless loop would otherwise take 10,007 steps to fail.
    return builder.compile(name="mistakes").with_config(recursion_limit=25)
