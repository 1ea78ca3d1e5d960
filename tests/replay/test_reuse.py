"""What a fork reuses once code has changed, and what it costs."""

import datetime
import importlib
import itertools
import textwrap

import openai
import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.runtime import get_runtime

from backedge.drivers.inprocess import InProcessDriver
from backedge.history.branches import reason_for
from backedge.history.wording import label
from backedge.model import Answer, Call
from backedge.model.protocol import Edit, Program
from backedge.probe.code.fingerprint import fingerprint
from backedge.replays.tape import Policy
from backedge.service.session import Session
from backedge.sources.address import open_database, prepare
from support import cli
from support.replaying import asks, chain, chat, record

pytestmark = pytest.mark.usefixtures("server")
NAMES = (f"reused_{number}" for number in itertools.count())


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports some source as a new package, whose other modules are given by name."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(source, **modules):
        (folder := tmp_path / next(NAMES)).mkdir()
        for name, text in {"__init__": source, **modules}.items():
            (folder / f"{name}.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module(folder.name)

    return load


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
    assert made(calls) == [ran, ran, changed, changed, ("price", "its code changed")]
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


SOURCE = '''
    import functools
    from .helpers import clean
    from . import settings
    COUNT, TABLE = 0, {"a": 1}
    TABLE["b"] = 2
    TABLE.update(c=3)
    UNUSED = 1
    HANDLERS = {}

    @lambda function: HANDLERS.setdefault("one", function)
    def handler():
        return "handled"

    def logged(function):
        @functools.wraps(function)
        def wrapper():
            return function()
        return wrapper

    class Client:
        def get(self):
            return "got"

    @logged
    def work():
        """Works."""
        global COUNT
        from .late import LATE
        COUNT += 1  # A comment.
        return clean(TABLE), settings.LIMIT, Client().get(), LATE, HANDLERS["one"]()
'''
MODULES = {
    "helpers": "def clean(value):\n    return inner(value)\ndef inner(value):\n    return 1\ndef other():\n    return 1"
}
MODULES |= {"settings": "LIMIT = 1\nOTHER = 1", "late": "LATE = 1"}


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("COUNT += 1", "COUNT += 2", True),
        ('TABLE["b"] = 2', 'TABLE["b"] = 3', True),
        ("c=3", "c=4", True),
        ('"handled"', '"dropped"', True),
        ('"got"', '"other"', True),
        ("return function()", "return function(), 1", True),
        ("def inner(value):\n    return 1", "def inner(value):\n    return 2", True),
        ("LIMIT = 1", "LIMIT = 2", True),
        ("LATE = 1", "LATE = 2", True),
        ("# A comment.", "# Another.\n\n", False),
        ('"""Works."""', '"""Works well."""', False),
        ("UNUSED = 1", "UNUSED = 2", False),
        ("OTHER = 1", "OTHER = 2", False),
        ("def other():\n    return 1", "def other():\n    return 2", False),
    ],
)
def test_a_tools_code_is_all_the_source_that_it_names(load, old, new, counts):
    before = load(SOURCE, **MODULES)
    digest = fingerprint(before.work)
    before.work()
    assert fingerprint(before.work) == digest
    after = load(SOURCE.replace(old, new), **{name: text.replace(old, new) for name, text in MODULES.items()})
    assert (fingerprint(after.work) != digest) == counts


HOLDING = """
    import dataclasses, functools
    from langchain_core.tools import BaseTool

    class Repo:
        def find(self):
            return "OLD"

    def helper():
        return "OLD"

    @dataclasses.dataclass(slots=True)
    class Service:
        parts: dict
        last: str = ""

        def look_up(self):
            self.last = f"asked at {id(self)}"

    class Holder(BaseTool):
        name: str = "holder"
        description: str = "Holds."
        repo: object = None
        system_prompt: str = ""

        def _run(self): ...

    def closing_over(steps):
        return lambda: steps

    def start():
        global db, limit
        db, limit = (made := Repo()), "OLD"

    for word in ["OLD"]:
        TABLE = {"word": word}

    db = limit = None
"""


@pytest.mark.parametrize(
    "tool",
    [
        "Service({'repos': [Repo()]}).look_up",
        "Holder(repo=Repo())",
        "Holder(system_prompt='Be OLD.')",
        "closing_over([helper])",
        "functools.partial(print, helper)",
        "lambda: db.find()",
        "lambda: limit",
        "lambda: TABLE",
    ],
)
def test_a_tools_code_is_also_all_that_it_holds(load, tool):
    source = f"{HOLDING}\n    work = {tool}\n    start()"
    first, again, other = (fingerprint(load(each).work) for each in (source, source, source.replace("OLD", "NEW")))
    assert first == again != other


def test_the_data_that_a_tool_keeps_is_not_its_code(load):
    service = load(HOLDING).Service({"seen": []})
    digest = fingerprint(service.look_up)
    service.look_up()
    service.parts["seen"].append("some words")
    assert fingerprint(service.look_up) == digest


def test_a_chain_that_is_a_tool_has_its_prompt_as_its_code():
    def as_tool(prompt):
        return (ChatPromptTemplate.from_template(prompt) | chat()).as_tool(name="chain", description="A chain.")

    with pytest.warns(Warning, match="beta"):
        first, again, other = (fingerprint(as_tool(each)) for each in ("Sum {x} up", "Sum {x} up", "Cut {x} down"))
    assert first == again != other


def test_a_file_that_was_saved_after_loading_is_never_taken_for_unchanged(load, monkeypatch):
    work = load(SOURCE, **MODULES).work
    monkeypatch.setattr("backedge.probe.usercode._loading_began", 0.0)
    assert fingerprint(work) != fingerprint(work)
