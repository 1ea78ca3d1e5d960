"""Interrupt shapes, answer checks and forms, against what LangGraph and its middleware really raise."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Annotated, Literal, TypedDict

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, Field

from backedge.errors import BackedgeError
from backedge.inputs.agenda import Agenda, Resolution
from backedge.inputs.approvals import approval_of, check_answer
from backedge.inputs.forms import arguments_forms, forms_of, input_forms, is_chat
from backedge.inputs.validation import parse_json
from backedge.model import Interrupt
from backedge.model.protocol import Resume
from backedge.probe.code.describe import describe
from support.asking import INBOX, QUESTION, refund_agent, tool_results
from support.running import running


def decide(question, verb, given=None):
    decision = next(each for each in question.call.decisions if each.verb == verb)
    return Resolution(decision.answer(given), whole=False)


def problem_with(interrupt, answer):
    with pytest.raises(BackedgeError) as raised:
        check_answer(interrupt, answer)
    return str(raised.value)


def with_schema(schema):
    return Interrupt("1", "ask", "?", schema)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_the_middleware_obeys_every_decision(mode):
    with running(refund_agent(mode, orders="ABCD")) as rig:
        rig.start(QUESTION)
        agenda = Agenda(rig.waiting)
        asked = {each.call.arguments["order"]: each for each in agenda.questions}
        agenda.give(asked["A"], decide(asked["A"], "approve"))
        agenda.give(asked["B"], decide(asked["B"], "edit", {"order": "B", "amount": 5}))
        agenda.give(asked["C"], decide(asked["C"], "reject", "too much"))
        assert agenda.unanswered() is asked["D"]
        agenda.give(asked["D"], decide(asked["D"], "respond", "paid in cash"))
        answers = agenda.resume_values()
        for interrupt in rig.waiting:
            check_answer(interrupt, answers[interrupt.id])
        rig.run(Resume(rig.head.entry.id, answers))
        results = tool_results(rig.values)
    assert results["A"] == "refunded 250.0"
    assert results["B"].endswith("refunded 5.0")
    assert results["C"].endswith("too much")
    assert results["D"] == "paid in cash"


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("allowed", [["approve"], ["edit", "reject"]])
def test_only_allowed_decisions_are_offered_or_taken(mode, allowed):
    with running(refund_agent(mode, orders="A", allowed=allowed)) as rig:
        rig.start(QUESTION)
        (interrupt,) = rig.waiting
    approval = approval_of(interrupt)
    assert [each.type for each in approval.calls[0].decisions] == allowed
    assert f'must be "{allowed[0]}"' in problem_with(interrupt, approval.answer([{"type": "respond", "message": "x"}]))
    check_answer(interrupt, approval.answer([approval.calls[0].sample]))


def test_malformed_answers_to_a_batch_are_named():
    with running(refund_agent("batched")) as rig:
        rig.start(QUESTION)
        (interrupt,) = rig.waiting
    yes = {"type": "approve"}
    for answer, said in [
        ("approve", 'An answer looks like {"decisions": [{"type": "approve"}, {"type": "approve"}]}'),
        (yes, "decisions is required"),
        ({"decisions": [yes]}, "must be a list of 2"),
        ({"decisions": [yes, "approve"]}, "decisions[1] must be of type object"),
        ({"decisions": [yes, {"type": "respond"}]}, "decisions[1].message is required"),
        ({"decisions": [{"type": "edit", "edited_action": {"name": "refund"}}, yes]}, "edited_action.args is required"),
    ]:
        assert said in problem_with(interrupt, answer)


def test_an_edit_per_call_is_held_to_the_tools_schema():
    with running(refund_agent("per_call", orders="A")) as rig:
        rig.start(QUESTION)
        (interrupt,) = rig.waiting
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "A", "amount": "lots"}}}
    assert 'args.amount must be of type number, not "lots"' in problem_with(interrupt, edit)


@pytest.mark.parametrize("payload", [INBOX, [INBOX]])
def test_agent_inbox(payload):
    interrupt = Interrupt("1", "ask", payload)
    (call,) = approval_of(interrupt).calls
    given = {"edit": {"to": "b"}, "respond": "no"}
    answers = [each.answer(given.get(each.verb)) for each in call.decisions]
    assert answers == [
        {"type": "accept", "args": {"action": "send", "args": {"to": "a"}}},
        {"type": "edit", "args": {"action": "send", "args": {"to": "b"}}},
        {"type": "response", "args": "no"},
    ]
    for answer in answers:
        check_answer(interrupt, [answer])
    assert "must be a list of 1" in problem_with(interrupt, answers[0])
    assert '"accept", "edit" or "response"' in problem_with(interrupt, [{"type": "ignore", "args": None}])


@pytest.mark.parametrize(
    "payload",
    [
        "text",
        [],
        [INBOX, 1],
        {**INBOX, "config": {}},
        {"action_requests": [], "review_configs": []},
        {"action_requests": [{"name": "a", "args": {}}], "review_configs": [None]},
        {"type": "tool_approval", "name": 3},
    ],
)
def test_a_payload_of_no_known_shape_takes_any_answer(payload):
    interrupt = Interrupt("1", "ask", payload)
    assert approval_of(interrupt) is None
    check_answer(interrupt, None)


class Ship(BaseModel):
    kind: Literal["ship"]
    days: int = Field(3, ge=1)


class Hold(BaseModel):
    kind: Literal["hold"]
    why: str


class Order(BaseModel):
    name: str
    note: str | None
    count: int = 1
    rush: bool = False
    size: Literal["s", "m"] | None = None
    hold: Hold
    tags: list[str] = []
    parent: "Order | None" = None


UNION = {"oneOf": [Ship.model_json_schema(), Hold.model_json_schema()]}


def test_a_union_speaks_of_the_member_that_was_meant():
    assert "why is required" in problem_with(with_schema(UNION), {"kind": "hold"})
    assert 'kind must be "ship" or "hold"' in problem_with(with_schema(UNION), {"kind": "burn"})
    assert "must be of type object, not true" in problem_with(with_schema(UNION), True)
    ship, hold = forms_of(UNION)
    assert (ship.title, ship.read(["2"]), hold.read(["wet"])) == (
        "ship",
        {"kind": "ship", "days": 2},
        {"kind": "hold", "why": "wet"},
    )


def test_a_form_reads_each_kind_of_field():
    (form,) = forms_of(Order.model_json_schema())
    kinds = [each.kind for each in form.fields]
    assert kinds == ["text", "text", "integer", "choice", "choice", "text", "json", "json"]
    value = form.read(["42", "", "7", "true", '"m"', "wet", '["a"]', ""])
    expected = {"name": "42", "note": None, "count": 7, "rush": True, "size": "m", "tags": ["a"]}
    assert value == {**expected, "hold": {"kind": "hold", "why": "wet"}}
    assert form.read(form.texts_for(value)) == value
    for texts, said in [
        (["", "", "", "", "", "wet", "", ""], "name is required"),
        (["a", "", "1.5", "", "", "wet", "", ""], "count must be a whole number"),
        (["a", "", "", "", "", "wet", "[1]", ""], r"tags\[0\] must be of type string"),
        (["a", "", "", "", "", "wet", "[", ""], "tags is not JSON"),
    ]:
        with pytest.raises(BackedgeError, match=said):
            form.read(texts)


@pytest.mark.parametrize("arguments", [{"text": ""}, {"text": "\x1b[2J"}])
def test_a_form_does_not_claim_a_value_that_it_would_alter(arguments):
    (form,) = arguments_forms(arguments, {})
    assert form.texts_for(arguments) is None


@pytest.mark.parametrize("text", ["NaN", "1e999", "yes", "[" * 100_000])
def test_json_is_strict(text):
    with pytest.raises(BackedgeError, match="is not JSON"):
        parse_json(text)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "str"},
        {"type": "string", "pattern": "("},
        {"$ref": "#"},
        {"$ref": "#/$defs/gone"},
        {"properties": 3, "required": 4, "oneOf": 5},
        {"answer": "yes or no"},
    ],
)
def test_a_broken_schema_leaves_its_interrupt_answerable(schema):
    check_answer(with_schema(schema), "yes")
    assert all(form.read(["yes"]) == "yes" for form in forms_of(schema))


def test_a_remote_reference_is_not_fetched_and_the_rest_is_still_checked():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        remote = {"$ref": f"http://127.0.0.1:{server.server_port}/schema.json"}
        schema = {"type": "object", "properties": {"far": remote, "near": {"type": "integer"}}}
        try:
            assert "near must be of type integer" in problem_with(with_schema(schema), {"far": 1, "near": "x"})
            assert forms_of(schema)[0].read(["[1]", "2"]) == {"far": [1], "near": 2}
        finally:
            server.shutdown()
    assert asked == []


def forms_for(state, **schemas):
    graph = StateGraph(state, **schemas).add_node("a", lambda _: {}).add_edge(START, "a").compile()
    schema = describe(graph).input_schema
    return input_forms(schema), schema


def test_input_forms_ask_only_for_what_the_graph_needs():
    class Chat(MessagesState):
        user: str

    class Given(TypedDict):
        user: str

    class Counted(BaseModel):
        messages: int
        seen: Annotated[list, lambda left, right: left + right]

    (chat, whole), schema = forms_for(Chat)
    assert (is_chat(chat, schema), is_chat(whole, schema)) == (True, False)
    assert chat.read(["hi"]) == {"messages": [{"role": "user", "content": "hi"}]}
    assert whole.read(["", "ann"]) == {"user": "ann"}

    (given,), _ = forms_for(Chat, input_schema=Given)
    assert [(each.path, each.required) for each in given.fields] == [(("user",), True)]

    (counted,), _ = forms_for(Counted)
    assert [(each.kind, each.required) for each in counted.fields] == [("integer", True), ("json", False)]
