"""Each example, run by LangGraph alone."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from backedge.examples import support, team, triage
from backedge.examples.scripted import ScriptedModel, call
from backedge.probe.serde import plain
from support.gallery import Example
from support.oracle import with_saver


class Thread:
    def __init__(self, name, **settings):
        self.example = Example(name, **settings)
        self.graph = with_saver(self.example.graph(), InMemorySaver())
        self.config = {"configurable": {"thread_id": "t"}}

    def say(self, text):
        return self.run(self.example.showcase.from_text(text))

    def answer(self, value):
        return self.run(Command(resume=value))

    def run(self, graph_input):
        """The nodes that finished."""
        updates = self.graph.stream(graph_input, self.config, stream_mode="updates")
        return [node for update in updates for node in update if node != "__interrupt__"]

    def __getitem__(self, key):
        return self.graph.get_state(self.config).values[key]

    @property
    def asked(self):
        return self.graph.get_state(self.config).interrupts[0].value

    @property
    def outcome(self):
        return self.example.showcase.outcome(plain(self.graph.get_state(self.config).values))


def refunds(thread):
    return [m.text for m in thread["messages"] if isinstance(m, ToolMessage) and m.text.startswith("Refunded")]


@pytest.mark.parametrize(("order", "total"), [("A-1001", 45), ("A-1003", 200)])
def test_support_refunds_up_to_200_by_itself(order, total):
    thread = Thread("support")
    assert "approval" not in thread.say(f"refund {order}")
    assert refunds(thread) == [f"Refunded ${total} for order {order}."]


@pytest.mark.parametrize(("answer", "paid"), [("approve", 1), ("too old", 0), (False, 0)])
def test_support_pays_a_large_refund_only_when_approved(answer, paid):
    thread = Thread("support")
    thread.say("refund A-1002")
    assert (thread.asked["refunds"][0]["total"], refunds(thread), thread.outcome) == (480, [], None)
    thread.answer(answer)
    assert len(refunds(thread)) == paid
    assert ("declined" in thread.outcome.text) != paid


def test_support_answers_every_call_of_a_declined_batch():
    calls = [call("look_up_order", order_id="A-1001"), call("refund_order", order_id="A-1002")]
    model = ScriptedModel(script=lambda messages: "sorry" if messages[-1].type == "tool" else calls)
    thread = Thread("support")
    thread.graph = support.build(model).compile(InMemorySaver(), store=thread.graph.store)
    thread.say("both")
    thread.answer("no")
    _, asking, *results, _ = thread["messages"]
    assert [each.tool_call_id for each in results] == [each["id"] for each in asking.tool_calls]


def test_support_remembers_an_order_in_the_thread_and_a_preference_beyond_it():
    thread = Thread("support")
    for text in ("Where is A-1001?", "I prefer phone", "Refund it"):
        thread.say(text)
    assert refunds(thread) == ["Refunded $45 for order A-1001."]
    thread.config = {"configurable": {"thread_id": "another"}}
    thread.say("Refund it")
    assert "Which order" in thread.outcome.text
    thread.say("How will you contact me?")
    assert "phone" in thread.outcome.text


def test_support_tells_the_model_of_a_missing_order():
    thread = Thread("support")
    thread.say("refund A-7")
    assert thread["messages"][-2].status == "error"
    assert "no order A-7" in thread.outcome.text


@pytest.mark.parametrize(
    ("ticket", "desk", "repairs"), [("I was charged twice", "billing", 0), ('It crashes: "oops"', "technical", 1)]
)
def test_triage_routes_by_category(ticket, desk, repairs):
    thread = Thread("triage")
    assert thread.say(ticket) == ["receive", *["classify", "validate"] * (repairs + 1), desk, "trim"]
    assert (thread["repairs"], thread["label"]["summary"]) == (repairs, ticket)


@pytest.mark.parametrize("max_repairs", [0, 3])
def test_triage_gives_up_repairing_and_escalates(max_repairs):
    thread = Thread("triage", max_repairs=max_repairs)
    assert thread.say("{").count("classify") == max_repairs + 1
    assert "no valid label" in thread.asked["why"]
    thread.answer("Hello from Support")
    assert (thread.outcome.label, thread.outcome.text) == ("answered by a person", "Hello from Support")


@pytest.mark.parametrize(("ticket", "why"), [("Urgent: wrong invoice", "It is urgent."), ("Hello", "No desk fits.")])
def test_triage_escalates(ticket, why):
    thread = Thread("triage")
    thread.say(ticket)
    assert thread.asked["why"] == why


def test_triage_reads_fenced_json():
    model = ScriptedModel(script=lambda _: '```json\n{"category": "billing", "urgent": false, "summary": ""}\n```')
    assert triage.build(model, 0).compile().invoke({"messages": ["hi"]})["handled_by"] == "billing"


def test_triage_keeps_the_newest_twenty_messages_at_most():
    thread, lengths = Thread("triage"), []
    for _ in range(9):
        thread.say("I was charged twice")
        lengths.append(len(thread["messages"]))
    assert lengths == [3, 6, 9, 12, 15, 18, 18, 18, 18]
    assert thread["messages"][0].type == "human"
    assert isinstance(thread["messages"][-1], AIMessage)


@pytest.mark.parametrize(
    ("domain", "down", "verdict"),
    [
        ("prize.example", [], "unsafe"),
        ("prize.example", ["blocklist"], "unsafe"),
        ("prize.example", ["blocklist", "registry"], "unknown"),
        ("bank-login.example", [], "unsafe"),
        ("startup.example", [], "doubtful"),
        ("library.example", ["complaints"], "safe"),
    ],
)
def test_fanout_survives_one_source_being_down(domain, down, verdict):
    thread = Thread("fanout", **{f"{source}_down": True for source in down})
    assert thread.say(f"https://{domain}/login").count("query") == 3
    assert thread.outcome.label == verdict
    assert all(f"{source}, did not answer" in thread.outcome.text for source in down)


def test_fanout_forgets_the_reports_on_the_last_domain():
    thread = Thread("fanout")
    thread.say("prize.example")
    thread.say("library.example")
    assert (len(thread["reports"]), thread["verdict"]) == (3, "safe")


@pytest.mark.parametrize(
    ("task", "middle"),
    [
        ("Explain large uploads", ["researcher", "writer"]),
        ("Thank our customers", ["writer"]),
        ("Explain our prices", ["researcher", "supervisor", "writer"]),
    ],
)
def test_team_hands_off_only_with_facts(task, middle):
    thread = Thread("team")
    assert thread.say(task) == ["begin", "supervisor", *middle, "supervisor"]
    assert 0 < len(thread.outcome.text.split()) <= team.MAX_WORDS


def test_team_ends_under_a_model_that_never_would():
    state = team.build(ScriptedModel(script=lambda _: "writer " * 99)).compile().invoke({"task": "x"})
    assert (state["turns"], state["closed"]) == (team.MAX_TURNS, "x")


@pytest.mark.parametrize("name", ["support", "investigator", "triage", "fanout", "team"])
@pytest.mark.parametrize("text", ["hello", " ", 'a "b" \\ é [/x]\nnotes: none', "#" + "9" * 50])
def test_free_text_gets_an_answer(name, text):
    thread = Thread(name)
    thread.say(text)
    if name == "triage":
        thread.answer("mine")
    assert thread.outcome.text


@pytest.mark.parametrize("name", ["support", "investigator", "triage", "fanout", "team"])
def test_the_last_outcome_is_not_shown_for_the_next_input(name):
    thread = Thread(name)
    for sample in thread.example.samples[1], thread.example.samples[0]:
        thread.run(sample.input)
    newest_first = list(thread.graph.get_state_history(thread.config))
    arrived = [each.metadata["source"] for each in newest_first].index("input") - 1
    assert thread.example.showcase.outcome(plain(newest_first[arrived].values)) is None
