"""The shapes of interrupt that ask for decisions on tool calls, and the answers that any interrupt takes."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.inputs.validation import MisfitError, Schema, alternatives, check, one_of, properties, resolve
from backedge.model import Interrupt, Path
from backedge.model.values import listed, to_json
from backedge.model.wording import node_name

Verb = Literal["approve", "edit", "reject", "respond"]

_TEXT: Schema = {"type": "string"}
_ANY_ARGUMENTS: Schema = {"type": "object"}
_VERBS: tuple[Verb, ...] = ("approve", "edit", "reject", "respond")


@dataclass(frozen=True)
class Decision:
    """One thing that a person may do about a call."""

    verb: Verb
    label: str
    """The shape's own word for it."""
    type: str
    body: Callable[[Any], dict[str, Any]]
    """The keys beside `type`, from the edited arguments or the message."""
    schema: Schema
    """What those keys must be."""
    takes: Literal["nothing", "arguments", "message", "optional message"] = "nothing"

    def answer(self, given: Any = None) -> dict[str, Any]:
        return {"type": self.type, **self.body(given)}


@dataclass(frozen=True)
class AskedCall:
    name: str
    arguments: Mapping[str, Any]
    description: str
    decisions: tuple[Decision, ...]
    """Only those that are allowed."""
    arguments_schema: Schema

    @property
    def sample(self) -> dict[str, Any]:
        """A decision that fits."""
        first = self.decisions[0]
        return first.answer(self.arguments if first.takes == "arguments" else "")

    def check(self, answer: Any, at: Path = ()) -> None:
        check(answer, _object(type=_TEXT), at)
        decision = next((each for each in self.decisions if each.type == answer["type"]), None)
        if decision is None:
            allowed = one_of(each.type for each in self.decisions)
            raise MisfitError((*at, "type"), f"must be {allowed} for {node_name(self.name)}")
        check(answer, decision.schema, at)
        if decision.verb == "edit":
            key = next(iter(properties(decision.schema)))
            # The schema is this tool's, and a batched edit may name another.
            if answer[key].get("name", self.name) == self.name:
                check(answer[key]["args"], self.arguments_schema, (*at, key, "args"))


@dataclass(frozen=True)
class Approval:
    """An interrupt that wants one decision for each of its calls."""

    shape: Literal["batched", "per call", "inbox"]
    calls: tuple[AskedCall, ...]

    def answer(self, decisions: Sequence[Any]) -> Any:
        if self.shape == "per call":
            return decisions[0]
        return {"decisions": list(decisions)} if self.shape == "batched" else list(decisions)

    def check(self, answer: Any) -> None:
        if self.shape == "per call":
            return self.calls[0].check(answer)
        at: Path = ()
        if self.shape == "batched":
            check(answer, _object(decisions={}))
            answer, at = answer["decisions"], ("decisions",)
        if not isinstance(answer, list) or len(answer) != len(self.calls):
            names = ", ".join(node_name(call.name) for call in self.calls)
            raise MisfitError(at, f"must be a list of {len(self.calls)}, one decision for each call ({names})")
        for index, (call, decision) in enumerate(zip(self.calls, answer, strict=True)):
            call.check(decision, (*at, index))
        return None


def check_answer(interrupt: Interrupt, answer: Any) -> None:
    """Raises BackedgeError for an answer that does not fit. LangGraph stores some that do not, and then fails on
    every retry."""
    approval = approval_of(interrupt)
    try:
        if approval:
            approval.check(answer)
        if interrupt.response_schema:
            check(answer, interrupt.response_schema)
    except MisfitError as error:
        raise BackedgeError(f"This does not answer {node_path(interrupt)}. {error}{_example(approval)}") from error


def approval_of(interrupt: Interrupt) -> Approval | None:
    """None for any other shape, and for one that is malformed or leaves a call with no decision."""
    calls: list[AskedCall | None]
    shape: Literal["batched", "per call", "inbox"]
    match to_json(interrupt.value):
        case {"action_requests": list(requests), "review_configs": list(configs)}:
            shape, calls = "batched", [_batched_call(request, configs) for request in requests]
        case {"type": "tool_approval", "name": str(), "args": dict()} as request:
            shape, calls = "per call", [_single_call(request, interrupt.response_schema)]
        case value:
            shape, calls = "inbox", [_inbox_call(each) for each in listed(value)]
    sound = tuple(call for call in calls if call and call.decisions)
    return Approval(shape, sound) if sound and len(sound) == len(calls) else None


def node_path(interrupt: Interrupt) -> str:
    return " › ".join(map(node_name, (*interrupt.namespace, interrupt.node)))


def _example(approval: Approval | None) -> str:
    if approval is None:
        return ""
    decisions = [call.sample for call in approval.calls]
    return f" An answer looks like {one_line(json.dumps(approval.answer(decisions)), 300)}"


def _batched_call(request: Any, configs: list[Any]) -> AskedCall | None:
    for config in configs:
        match request, config:
            case {"name": str(name), "args": dict()}, {"action_name": named, "allowed_decisions": list(allowed)}:
                if named == name:
                    schema = config.get("args_schema")
                    return _middleware_call(request, allowed, schema if isinstance(schema, dict) else _ANY_ARGUMENTS)
    return None


def _single_call(request: dict[str, Any], schema: Schema | None) -> AskedCall:
    """What is allowed, and the tool's arguments, are told only by the response schema."""
    if not schema:
        return _middleware_call(request, _VERBS, _ANY_ARGUMENTS)

    def field(holder: Schema, name: str) -> Schema:
        return resolve(properties(holder).get(name), schema)

    members = {str(field(member, "type").get("const")): member for member in alternatives(schema, schema)}
    arguments = field(field(members.get("edit", {}), "edited_action"), "args")
    return _middleware_call(request, list(members), {"$defs": schema.get("$defs", {}), **arguments})


def _middleware_call(request: dict[str, Any], allowed: Sequence[Any], arguments_schema: Schema) -> AskedCall:
    name = request["name"]
    decisions = tuple(_middleware_decision(name, verb) for verb in _VERBS if verb in allowed)
    return AskedCall(name, request["args"], _description(request), decisions, arguments_schema)


def _middleware_decision(name: str, verb: Verb) -> Decision:
    named = partial(Decision, verb, verb, verb)
    match verb:
        case "approve":
            return named(lambda _: {}, {})
        case "edit":
            schema = _object(edited_action=_object(name=_TEXT, args=_ANY_ARGUMENTS))
            return named(lambda args: {"edited_action": {"name": name, "args": args}}, schema, "arguments")
        case "reject":
            optional = {"properties": {"message": _TEXT}}
            return named(lambda text: {"message": text} if text else {}, optional, "optional message")
        case "respond":
            return named(lambda text: {"message": text}, _object(message=_TEXT), "message")


def _inbox_call(request: Any) -> AskedCall | None:
    match request:
        case {"action_request": {"action": str(name), "args": dict(arguments)}, "config": dict(config)}:
            action = _object(args=_object(action=_TEXT, args=_ANY_ARGUMENTS))

            def acting(args: Any) -> dict[str, Any]:
                return {"args": {"action": name, "args": args}}

            decisions = (
                Decision("approve", "accept", "accept", lambda _: acting(arguments), {}),
                Decision("edit", "edit", "edit", acting, action, "arguments"),
                Decision("reject", "ignore", "ignore", lambda _: {"args": None}, {}),
                Decision("respond", "respond", "response", lambda text: {"args": text}, _object(args=_TEXT), "message"),
            )
            allowed = tuple(each for each in decisions if config.get(f"allow_{each.label}"))
            return AskedCall(name, arguments, _description(request), allowed, _ANY_ARGUMENTS)
    return None


def _description(request: dict[str, Any]) -> str:
    text = request.get("description")
    return text if isinstance(text, str) else ""


def _object(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}
