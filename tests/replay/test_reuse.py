"""What a fork reuses once code has changed, and what it costs."""

import datetime
import shutil
from contextlib import closing
from pathlib import Path

import openai
import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.tools import tool
from langgraph.runtime import get_runtime

from backedge.drivers.inprocess import InProcessDriver
from backedge.history.branches import reason_for
from backedge.history.thread import History
from backedge.history.wording import label
from backedge.model import Answer, Call
from backedge.model.protocol import Edit, Program
from backedge.replays.branching import reusable_from
from backedge.replays.forecast import forecast, switched
from backedge.replays.policy import Policy
from backedge.replays.rerunning import RecordedCommand
from backedge.service.replaying import rerun_session
from backedge.service.session import Session
from backedge.service.watching import run_to_exit
from backedge.sources.address import open_database, prepare
from backedge.sources.lookup import find_thread
from support import cli
from support.replaying import asks, chain, chat, record
from support.warm import python_command

pytestmark = pytest.mark.usefixtures("server")


def fork(graph, after="__start__", policy=None, edits=(), ends="finished", **options):
    """Forks the thread "t" on a graph, and returns it with the calls of the new branch."""
    program = Program("test", prepare(None), **options)
    driver = InProcessDriver(program, graph, inline=True)
    session = Session(open_database(None), driver, program)
    session.load(print)
    history = session.threads.get("t")
    outline = next(each for each in reversed(history.line) if after in each.flow.nodes and not each.entry.ns)
    plan, newest = session.plan_fork("t", outline.entry.id), max(history.timeline.outlines)
    ending = session.wait(session.control.fork(plan.edited(edits).reusing(policy or Policy()))).ending
    driver.close()
    assert ending.status == ends, ending
    notes = [note for id_ in history.timeline.outlines if id_ > newest for note in history.source.notes("t", id_)]
    return history, [note for note in notes if isinstance(note, Call)]


def made(calls):
    return sorted((call.name, call.replay.why_made) for call in calls if not call.replay.reuse)


TEAM = '''
    from langchain.agents import create_agent
    from langchain_core.tools import tool
    from support.replaying import chat
    from . import rates

    @tool
    def price() -> str:
        """Prices."""
        return str(rates.RATE * 2)

    @tool
    def weather() -> str:
        """Forecasts."""
        return "rain"

    helpers = {each.name: create_agent(chat(), [each]) for each in (price, weather)}

    @tool
    def delegate(to: str) -> str:
        """Delegates."""
        return helpers[to].invoke({"messages": [f"call {to} {{}}"]})["messages"][-1].text

    graph = create_agent(chat(), [delegate])
'''
JOBS = {"messages": ['call delegate {"to": "price"}\ncall delegate {"to": "weather"}']}


def test_fixing_one_subagents_tool_costs_only_what_depends_on_it(load, server):
    record(load(TEAM, rates="RATE = 1").graph, JOBS)
    assert len(server.requests) == 6
    fixed = load(TEAM, rates="RATE = 5").graph
    _, calls = fork(fixed)
    ran, changed = ("delegate", "it ran a graph"), ("gpt-test", "its request changed")
    assert made(calls) == [ran, ran, changed, changed, ("price", "its helpers or values changed")]
    assert len(server.requests) == 6 + 2
    # The new branch is a whole recording in its turn.
    assert made(fork(fixed)[1]) == [ran, ran]
    assert len(server.requests) == 6 + 2


def test_fixing_a_prompt_three_subgraphs_deep_costs_one_call(server):
    def graph(prompt):
        inner = chain(before=asks("Before"), deep=asks(prompt))
        for level in range(3):
            compiled = inner.compile()
            inner = chain(
                first=asks(f"First {level}"), sub=lambda _, sub=compiled: sub.invoke({})["out"], last=asks("Last")
            )
        return inner

    record(graph("Old"))
    fork(graph("New"))
    assert [each["messages"][0]["content"] for each in server.requests[8:]] == ["New"]


def test_a_marked_call_is_made_again_with_all_that_it_calls(load, server):
    graph = load(TEAM, rates="RATE = 1").graph
    record(graph, JOBS)
    _, calls = fork(graph)
    marked = next(call for call in calls if call.name == "delegate" and "weather" in call.prompt[0].text)
    _, calls = fork(graph, policy=Policy(rerun=frozenset([marked.id])))
    assert [name for name, why in made(calls) if why == "it was to be made again"] == [
        "delegate",
        "gpt-test",
        "gpt-test",
        "weather",
    ]


def test_the_error_that_failed_a_run_is_not_reused_but_a_caught_one_is(server):
    graph = chain(
        caught=lambda _: chat().with_fallbacks([chat().bind(n=1) | str]).invoke("fail 400 once"),
        ask=asks("fail 500 once"),
    )
    record(graph)
    assert made(fork(graph)[1]) == [("gpt-test", "it failed")]


def test_the_refusal_that_failed_a_raw_sdk_is_not_reused():
    def ask(_):
        messages = [{"role": "user", "content": "fail 429 once"}]
        return openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=messages).model

    record(chain(ask=ask))
    assert made(fork(chain(ask=ask))[1]) == [("POST 127.0.0.1/v1/chat/completions", "it failed")]


def test_a_fix_that_crashes_does_not_cost_the_later_answers(server):
    def graph(second):
        return chain(one=asks("Same"), two=second, three=asks("Same"), four=asks("Last"))

    replies = record(graph(asks("Two")))["out"]
    for _ in range(2):
        fork(graph(lambda _: 1 / 0), ends="failed")
    history, _ = fork(graph(asks("Two")), "one")
    assert (history.step(history.line[-1]).values["out"], len(server.requests)) == (replies, 4)


def test_an_answer_by_hand_is_never_shown_as_a_real_one():
    graph = chain(use=lambda _: tool("price", description="Prices.")(lambda: "5").invoke({}))
    record(graph)
    (call,) = fork(graph)[1]
    fork(graph, policy=Policy(replacements={call.id: Answer("500")}))
    assert [(call.replay.reuse, call.replay.answer.value) for call in fork(graph)[1]] == [("edited", "500")]


def test_a_tool_is_made_again_when_a_context_that_it_reads_has_changed():
    @tool
    def whose(runtime: ToolRuntime[dict]) -> str:
        """Says whose it is."""
        return runtime.context["user"]

    fetching = tool("fetching", description="Fetches the context.")(lambda: get_runtime().context["user"])
    graph = create_agent(chat(), [whose, fetching, tool("other", description="Reads no context.")(lambda: "")])
    record(graph, {"messages": ["call whose {}\ncall fetching {}\ncall other {}"]}, context={"user": "one"})
    assert made(fork(graph, context={"user": "one"})[1]) == []
    tools = [each for each in made(fork(graph, context={"user": "two"})[1]) if each[0] != "gpt-test"]
    assert tools == [("fetching", "its context changed"), ("whose", "its context changed")]


def test_a_date_from_the_clock_is_masked_and_one_that_a_person_edited_is_not():
    def graph(clock):
        return chain(first=lambda _: "", ask=lambda state: asks(f"{state['topic']} {clock()}")(state))

    record(graph(datetime.datetime.now))
    assert [call.replay.reuse for call in fork(graph(datetime.datetime.now))[1]] == ["masked"]
    today = datetime.date.today()
    fork(graph(str), "first", edits=(Edit("topic", f"{today} 10:00"),))
    assert made(fork(graph(str), "first", edits=(Edit("topic", f"{today} 11:00"),))[1])


ROUTED = """
    from support.replaying import asks, chain
    LEAST = %d

    def route(state):
        return "long" if len(state["topic"]) >= LEAST else "short"

    graph = chain(decide=asks("Decide")).add_node("long", lambda _: {}).add_node("short", lambda _: {})
    graph.add_conditional_edges("decide", route)
"""


def test_a_route_is_decided_again_only_when_its_router_has_changed(load):
    def taken(least):
        history, _ = fork(load(ROUTED % least).graph, "decide")
        first = history.timeline.branches[history.timeline.branch_of(history.timeline.head.entry.id)].outlines[0]
        return history.line[-1].flow.nodes, reason_for(history, first)

    record(load(ROUTED % 3).graph)
    assert taken(3)[0] == ("long",)
    assert taken(30) == (("short",), "new route, on new code")


def test_a_route_that_was_decided_again_is_not_called_an_edit(load):
    record(load(ROUTED % 3).graph)
    graph = load(ROUTED % 30).graph
    fork(graph, "decide")
    history, _ = fork(graph, "decide", edits=(Edit("topic", "waves"),))
    steps = [history.step(each) for each in history.timeline.outlines.values() if each.entry.kind == "update"]
    assert [label(step.entry, step.nodes) for step in steps] == ["reroute", "edit"]
    assert " · reroute · " in cli.backedge("history", "t").stdout


def test_an_edit_to_a_commands_last_prompt_costs_one_call(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = python_command(app := Path(shutil.copy(Path(__file__).with_name("programs") / "helpdesk.py", ".")))
    cli.backedge("record", "--", *command, fresh=True)
    assert sum(each["path"] == "/v1/chat/completions" for each in server.requests) == 15
    cli.backedge("replay", "last", "--", *command, fresh=True)
    server.requests.clear()

    app.write_text(app.read_text().replace("Reply politely", "Reply briefly"))
    with closing(open_database(None)) as source:
        recorded = RecordedCommand.of(History.open(source, find_thread(source, "last")))
        with closing(rerun_session(recorded, Policy())) as session:
            assert run_to_exit(session, print) == 0
    calls = cli.json_lines("calls", "last")
    assert [each["name"] for each in calls if not each["reused"] and each["kind"] != "store"] == [
        "remember",
        "gpt-test",
    ]
    assert [each["messages"][-1]["content"][:13] for each in server.requests] == ["Reply briefly"]


def test_a_tool_that_ran_a_graph_is_reused_once_it_is_switched(load, server):
    graph = load(TEAM, rates="RATE = 2").graph
    record(graph, {"messages": ['call delegate {"to": "price"}']})
    with closing(open_database(None)) as source:
        history = History.open(source, "t")
        reusable = reusable_from(history, history.line, "")
    assert [(each.name, each.fate) for each in forecast(reusable, Policy()).tools] == [
        ("delegate", "runs"),
        ("price", "may run"),
    ]
    kept = switched(reusable, Policy(), "delegate")
    assert [(each.name, each.fate) for each in forecast(reusable, kept).tools] == [("delegate", "kept")]
    assert made(fork(load(TEAM, rates="RATE = 5").graph, policy=kept)[1]) == []
    assert switched(reusable, kept, "delegate") == Policy()
