"""Small graphs, each with one mistake. The input chooses which of them runs."""

import operator
import time
from collections import deque
from typing import Annotated, Any, Literal

from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

from backedge.examples import mistakes_agents as agents
from backedge.examples.mistakes_agents import Builder, Update, chain
from backedge.project.showcase import Settings


class Order(TypedDict, total=False):
    category: str
    price: int
    status: str
    tries: int
    tags: list[str]
    size: tuple[int, int]
    log: Annotated[list[str], operator.add]


class Parcel(TypedDict):
    address: Annotated[dict[str, str], operator.or_]


class Priced(TypedDict, total=False):
    price: int


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add, "what each node saw"]  # The reducer is not last.


def receive(state: Order) -> Update:
    return {"status": "received", "tags": ["new"], "log": ["received"]}


def ship(state: Order) -> Update:
    return {"log": ["shipped"]}


def dropped_key() -> Builder:
    def classify(state: Order) -> Update:
        return {"catgory": "books"}

    return chain(Order, classify)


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


def swallowed_interrupt() -> Builder:
    def approve(state: Order) -> Update:
        try:
            return {"status": str(interrupt("Refund this order?"))}
        except Exception:
            return {"status": "declined"}

    return chain(Order, approve)


def swallowed_error() -> Builder:
    def look_up(state: Order) -> Update:
        return {"price": {"books": 20}[state.get("category", "toys")]}

    pricing = chain(Order, look_up).compile()

    def quote(state: Order) -> Update:
        try:
            return {"price": pricing.invoke(state)["price"]}
        except Exception:
            return {}

    return chain(Order, quote, ship)


def early_join() -> Builder:
    def pack(state: Order) -> Update:
        return {"log": ["packed"]}

    def pay(state: Order) -> Update:
        return {"log": ["paid"]}

    return chain(Order, receive, pack, ship).add_node(pay).add_edge(START, "pay").add_edge("pay", "ship")


def ignored_reset() -> Builder:
    def start_over(state: Order) -> Update:
        return {"log": []}

    return chain(Order, receive, start_over)


def lost_update() -> Builder:
    def from_profile(state: Parcel) -> Update:
        return {"address": {"name": "A. Reader", "city": "Lyon"}}

    def from_form(state: Parcel) -> Update:
        return {"address": {"city": "Turin"}}

    return chain(Parcel, from_profile).add_node(from_form).add_edge(START, "from_form")


def misrouted_answer() -> Builder:
    options = deque(["Wrap it as a gift?", "Send it by express?"])

    def offer(state: Order) -> Update:
        options.rotate()  # Each try asks in another order.
        return {"log": [f"{option} {interrupt(option)}" for option in options]}

    return chain(Order, offer)


def abandoned_interrupt() -> Builder:
    def confirm(state: Order) -> Update:
        return {"status": str(interrupt("Ship this order?"))}

    return chain(Order, receive, confirm)


def hidden_key() -> Builder:
    def discount(state: Priced) -> Update:
        return {"price": 15 if state.get("tags") else 20}

    return chain(Order, receive, discount)


def blocked_loop() -> Builder:
    async def ask_carrier(state: Order) -> Update:
        time.sleep(0.3)
        return {"log": ["carrier asked"]}

    async def ask_warehouse(state: Order) -> Update:
        return {"log": ["warehouse asked"]}

    return chain(Order, ask_carrier).add_node(ask_warehouse).add_edge(START, "ask_warehouse")


GRAPHS = {
    make.__name__.replace("_", "-"): make
    for make in (
        dropped_key,
        agents.missing_reducer,
        ignored_reducer,
        duplicated_items,
        write_conflict,
        no_progress,
        unknown_route,
        double_route,
        stalled_join,
        mutated_state,
        agents.orphan_tool_call,
        repeated_on_resume,
        state_bloat,
        lossy_type,
        agents.repeated_tool_call,
        agents.cut_reply,
        agents.invalid_tool_call,
        swallowed_interrupt,
        swallowed_error,
        early_join,
        agents.repeated_messages,
        ignored_reset,
        agents.lost_removal,
        lost_update,
        misrouted_answer,
        abandoned_interrupt,
        hidden_key,
        blocked_loop,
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
