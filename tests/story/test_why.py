"""`why` finds where a text entered a thread, by what each call and node was really given."""

import operator
from http.server import BaseHTTPRequestHandler
from typing import Annotated, TypedDict

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from backedge.examples.scripted import ScriptedModel, call
from support.agents import asking
from support.cli import backedge, json_lines, refusal
from support.loopback import LoopbackServer

DEPOTS = {"north": 12, "south": 41_000, "harbour": 12}


@tool
def stock(depot: str) -> str:
    """Count the pallets in a depot."""
    return f"{depot} holds {DEPOTS[depot]} pallets"


def agent(script, *tools, **options):
    return create_agent(ScriptedModel(script=script), tools, **options)


def warehouse(**options):
    def count(messages):
        return (
            f"I counted: {messages[-1].text}"
            if messages[-1].type == "tool"
            else [call("stock", depot=messages[0].text)]
        )

    clerk = agent(count, stock, name="clerk", **options)

    @tool
    def delegate(depot: str) -> str:
        """Have a clerk count one depot."""
        return clerk.invoke(asking(depot))["messages"][-1].text

    def manage(messages):
        if messages[-1].type == "tool":
            return "The south has 41,000 of them, so 41,024 in all."
        return [call("delegate", depot=depot) for depot in DEPOTS] if len(messages) == 1 else "Yes, 41,000."

    return agent(manage, delegate)


def path(text, *options):
    return [(hop["kind"], hop["name"]) for hop in json_lines("why", text, *options)]


class State(TypedDict, total=False):
    left: str
    right: str
    answer: str
    notes: Annotated[list, operator.add]
    total: Annotated[int, operator.add]


def chain(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


def test_a_tools_result_is_followed_through_a_subagent_into_the_answer(record):
    record(warehouse(), asking("How many?"))
    hops = json_lines("why", "41000")
    assert [(hop["kind"], hop["agent"]) for hop in hops] == [
        *[("tool", "clerk"), ("prompt", "clerk"), ("model", "clerk")],
        *[("tool", None), ("prompt", None), ("model", None)],
    ]
    origin = hops[0]
    assert (origin["name"], origin["excerpt"], origin["step"]) == ("stock", "south holds 41000 pallets", 2)
    assert origin["location"]["file"] == __file__
    assert json_lines("show", "--call", origin["call"])[0]["request"] == {"arguments": {"depot": "south"}}
    assert f'#{origin["call"]} stock({{"depot": "south"}})' in backedge("show").stdout
    assert "follows text, not reasoning" in backedge("why", "41000").stdout


def test_a_subagent_with_no_checkpointer_is_followed_too(record):
    record(warehouse(checkpointer=False), asking("How many?"))
    assert [kind for kind, _ in path("41000")] == ["tool", "prompt", "model"] * 2


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_another_programs_database_is_followed_as_far_as_it_goes(run_unwatched, durability):
    db = run_unwatched(warehouse(), asking("How many?"), durability=durability)
    inner = [("tool", "stock"), ("model", "model")] if durability == "sync" else []
    assert path("41000", *db) == [*inner, ("tool", "delegate"), ("model", "model")]
    (made_up,) = json_lines("why", "41024", *db)
    assert "the request is not known" in made_up["remark"]


def test_a_number_that_was_in_no_request_is_the_models_own(record):
    record(warehouse(), asking("How many?"))
    assert path("41024") == [("model", "scripted")]


def test_a_person_who_repeats_a_number_is_not_its_origin(run_either):
    db = run_either(warehouse(), asking("How many?"), asking("Really 41000?"))
    assert path("41000", *db)[0] == ("tool", "stock")


def test_a_request_that_has_the_text_twice_names_the_other_place(record):
    record(warehouse(), asking("How many?"))
    assert "1 other message too: 5 (tool)" in backedge("why", "12", "--call", 14).stdout


def test_an_argument_is_followed_to_the_person_who_said_it(run_either):
    def script(messages):
        return messages[-1].text if messages[-1].type == "tool" else [call("stock", depot="harbour")]

    db = run_either(agent(script, stock), asking("What is in the Harbour?"))
    assert [kind for kind, _ in path("harbour", *db) if kind != "prompt"] == ["input", "model", "tool", "model"]


def test_a_system_prompt_and_a_tools_description_are_origins(record):
    record(agent(lambda _: "Up to $500, or ask for pallets.", stock, system_prompt="Refund 500 at most."), asking("Hi"))
    assert path("500") == path("pallets") == [("prompt", "scripted"), ("model", "scripted")]


def test_a_sibling_that_said_the_same_is_not_on_the_path(record):
    class Right(TypedDict):
        right: str

    def conclude(state: Right):
        return {"answer": f"It is {state['right']}"}

    builder = StateGraph(State).add_node(conclude)
    for name, key in (("a", "left"), ("b", "right"), ("c", "answer")):
        builder.add_node(name, lambda state, key=key: {key: "77"}).add_edge(START, name)
    record(builder.add_edge(["a", "b", "c"], "conclude").compile(), {})
    assert path("77") == [("node", "b"), ("node", "conclude")]


def test_of_equal_channels_the_one_that_the_code_names_is_taken_and_the_other_is_named(record):
    def conclude(state):
        return {"answer": f"It is {state['left']}"}

    builder = StateGraph(State).add_node(conclude)
    for name, key in (("a", "left"), ("b", "right")):
        builder.add_node(name, lambda state, key=key: {key: "77"}).add_edge(START, name)
    record(builder.add_edge(["a", "b"], "conclude").compile(), {})
    origin, end = json_lines("why", "77")
    assert (origin["name"], end["remark"]) == ("a", "Its input has it in right too.")


def test_of_parallel_results_with_one_number_the_one_that_the_reply_repeats_is_taken(run_either):
    def script(messages):
        return "The harbour holds 12." if messages[1:] else [call("stock", depot=depot) for depot in DEPOTS]

    db = run_either(agent(script, stock), asking("How many?"))
    assert json_lines("why", "12", *db)[0]["excerpt"] == "harbour holds 12 pallets"


def test_a_sent_task_had_only_what_it_was_sent(run_either):
    def plan(state):
        return {"left": "a budget of 900"}

    def work(sent):
        return {"notes": [f"{sent['name']} spent {sent.get('limit', 900)}"]}

    def fan_out(state):
        return [Send("work", {"name": "ann", "limit": 450}), Send("work", {"name": "bob"})]

    builder = StateGraph(State).add_node(plan).add_node(work).add_edge(START, "plan")
    db = run_either(builder.add_conditional_edges("plan", fan_out, ["work"]).compile(), {})
    assert path("900", *db) == [("node", "work")]
    assert path("450", *db) == [("node", "plan"), ("node", "work")]


def test_a_value_is_followed_into_a_formatted_prompt_and_its_origin_has_its_line(record):
    def price(state):
        rate = 1999.5
        return {"left": rate}

    def write(state):
        model = ScriptedModel(script=lambda messages: messages[0].text.upper())
        return {"answer": model.invoke(f"quote ${state['left']:,.2f}").text}

    record(chain(price, write), {})
    hops = json_lines("why", "1,999.50")
    assert [hop["kind"] for hop in hops] == ["node", "prompt", "model"]
    assert hops[0]["location"]["line"] == price.__code__.co_firstlineno + 1


def test_a_subgraph_that_is_a_node_passes_values_in_and_out(run_either):
    def inner(state):
        return {"answer": f"{state['left']} and 55"}

    graph = StateGraph(State).add_node("team", chain(inner)).add_edge(START, "team").compile()
    db = run_either(graph, {"left": "44"})
    assert (path("44", *db), path("55", *db)) == ([("input", "input"), ("node", "inner")], [("node", "inner")])


def test_a_reducers_sum_and_a_growing_text(run_either):
    def first(state):
        return {"total": 40, "left": "lot 808"}

    def second(state):
        return {"total": 2, "left": state["left"] + ", sold"}

    db = run_either(chain(first, second), {})
    assert "reducer of total" in json_lines("why", "42", *db)[0]["what"]
    assert path("808", *db) == [("node", "first"), ("node", "second")]


def test_an_answer_to_a_question_is_an_input(run_either):
    def ask(state):
        return {"answer": f"Refund {interrupt('How much?')}"}

    db = run_either(chain(ask), {}, Command(resume=64))
    assert path("64", *db) == [("input", "answer"), ("node", "ask")]


def test_a_value_in_an_error_is_followed(record):
    def pick(state):
        return {"left": "teal"}

    def paint(state):
        return {"red": 1}[state["left"]]

    record(chain(pick, paint), {})
    assert path("teal") == [("node", "pick"), ("node", "paint")]


def test_the_tasks_of_an_entrypoint_are_followed(record):
    @task
    def double(number):
        return 2 * number

    @entrypoint()
    def main(number):
        return f"{number} makes {double(number).result()}"

    record(main, 321)
    assert (path("642"), path("321")) == (
        [("node", "double"), ("node", "main")],
        [("input", "input"), ("node", "main")],
    )


def test_an_http_reply_is_an_origin_behind_its_tool(record):
    class Rates(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{"rate": 1.0842}')

    with LoopbackServer(Rates) as server:
        url = f"http://127.0.0.1:{server.server_port}/rates"

        @tool
        def rate() -> str:
            """Get the exchange rate."""
            return f"{httpx.get(url).json()['rate']:.2f} dollars"

        record(agent(lambda said: said[-1].text if said[1:] else [call("rate")], rate), asking("Rate?"))
    assert [kind for kind, _ in path("1.08")] == ["http", "tool", "prompt", "model"]


def test_the_store_is_an_origin_unless_this_thread_put_it_there(record):
    def remember(state):
        get_store().put(("people",), "ann", {"city": state["left"]}) if state["left"] else None

    def recall(state: TypedDict("Nothing", {"right": str}, total=False)):
        return {"answer": get_store().get(("people",), "ann").value["city"]}

    record(chain(remember, recall), {"left": "Lisbon"})
    assert path("Lisbon") == [("input", "input"), ("store", "put"), ("store", "get"), ("node", "recall")]
    record(chain(remember, recall), {"left": ""}, thread_id="later")
    assert path("Lisbon") == [("store", "get"), ("node", "recall")]


def test_a_tool_that_reads_the_state_had_its_values(record):
    class Files(MessagesState):
        files: dict

    @tool
    def read(runtime: ToolRuntime) -> str:
        """Read the notes."""
        return runtime.state["files"]["notes"]

    reader = agent(lambda said: said[-1].text if said[1:] else [call("read")], read, state_schema=Files)
    record(reader, {**asking("Read."), "files": {"notes": "gate 93"}})
    assert [kind for kind, _ in path("93")] == ["input", "tool", "prompt", "model"]


def test_a_long_path_keeps_its_ends(record):
    def carry(state):
        return {"left": f"lap {state['total']} with -3.25", "total": 1}

    builder = StateGraph(State).add_node(carry).add_edge(START, "carry")
    builder.add_conditional_edges("carry", lambda state: END if state["total"] > 99 else "carry")
    record(builder.compile(), {"total": 0})
    assert len(path("-3.25")) == 100
    assert "60 more hops" in backedge("why", "-3.25").stdout


def test_text_that_is_not_there_is_refused(record):
    record(warehouse(), asking("How many?"))
    assert "'4100' is in no message" in refusal("why", "4100")
    assert "no part of call 1" in refusal("why", "41000", "--call", 1)
    assert "Give some text" in refusal("why", " ")


def test_an_edit_is_an_input_and_only_the_newest_branch_counts(tmp_path):
    def price(state):
        return {"left": "61 each"}

    def quote(state):
        return {"answer": f"We charge {state['left']}"}

    with SqliteSaver.from_conn_string(str(db := tmp_path / "theirs.db")) as saver:
        graph, config = chain(price, quote).copy({"checkpointer": saver}), {"configurable": {"thread_id": "t"}}
        graph.invoke({}, config)
        before = next(each for each in graph.get_state_history(config) if each.next == ("quote",))
        graph.invoke(None, graph.update_state(before.config, {"left": "62 each"}))
    assert path("62", db) == [("input", "edit"), ("node", "quote")]
    assert path("61", db) == [("node", "price")]


def test_an_argument_came_from_the_result_that_equals_it_and_not_from_a_sibling(record):
    @task
    def price():
        return 4120

    @task
    def traffic():
        return "4120 visitors today"

    @task
    def bill(amount):
        return f"You owe {amount}."

    @entrypoint()
    def shop(_):
        amount, _ = price().result(), traffic().result()
        return bill(amount).result()

    record(shop, "go")
    assert [name for _, name in path("4120")] == ["price", "bill"]


def test_an_argument_that_a_person_edited_came_from_their_answer(record):
    @tool
    def pay(n: int) -> str:
        """Pays."""
        return f"paid {n}"

    def clerk(messages):
        return f"Done: {messages[-1].text[-8:]}" if messages[-1].type == "tool" else [call("pay", n=500)]

    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"n": 275}}}
    graph = agent(clerk, pay, middleware=[HumanInTheLoopMiddleware({"pay": True})])
    record(graph, asking("Pay it."), Command(resume={"decisions": [edit]}))
    assert path("275")[0] == ("input", "answer")
    page = backedge("show").stdout
    assert 'pay({"n": 275}) → paid 275\n   3  tools passed on the result of pay as: Note' in page
    assert 'pay({"n": 500})' not in page
