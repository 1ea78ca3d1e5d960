import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from backedge.base.text import one_line
from backedge.findings.replies import goes_beyond
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.history.requests import tool_name, tool_parameters
from backedge.model import Call, Finding, Value
from backedge.model.values import at
from backedge.model.wording import node_name

_SEARCHED_CHARACTERS = 20_000
_MOST_OBJECTS = 50
_CLOSING = re.compile(r"(\s|[\]})`]|<[^<>]*>)*")
"""The brackets, fences and tags that may follow a call."""
_CODE_SAMPLE = re.compile(r"\S\s*^```(python|py|js|javascript|ts|typescript)\n[^`]*```\Z", re.MULTILINE)
_END_TAG = "</tool_call>"


class _Spelled(NamedTuple):
    """A reply that spells out a call, and that nothing has acted on yet."""

    finding: Finding
    text: str


@Rule(
    "tool-call-as-text",
    Topic.AGENTS,
    what="A graph ended on a reply that spells out a call to an offered tool, in JSON, tags or Python, and makes none.",
    fix="Use a model that is trained for tool calls, and turn on its server's parser for them. "
    "Or parse the text and run the tool yourself.",
    not_reported="prose about a tool, or a code sample after prose; a node that parses the text and runs the tool",
)
def tool_call_as_text(scene: Scene) -> Iterator[Finding]:
    spelled = scene.memory(_Spelled).get(scene.step.entry.parent_id or "") if scene.step.tasks else None
    if calls := scene.step.noted(Call):
        spelled = _spelled(scene, max(calls, key=lambda each: each.started_at + each.seconds))
    if spelled and not goes_beyond(scene, spelled.text):
        scene.remember(spelled)
        if not scene.step.next:
            yield spelled.finding


def _spelled(scene: Scene, call: Call) -> _Spelled | None:
    if not (call.settings.tools and call.reply) or call.reply[0].tool_calls:
        return None
    text = call.reply[0].text
    ending = text[-_SEARCHED_CHARACTERS:].rstrip()
    if ending.endswith("```") and _CODE_SAMPLE.search(ending):
        return None
    if (tagged := ending.rpartition(_END_TAG))[1] and "`" not in tagged[0]:  # No prose has these tags unquoted.
        ending = tagged[0] + _END_TAG
    for schema in call.settings.tools if ending.endswith(tuple("})]>`")) else ():
        name = tool_name(schema)
        if name in ending and _ends_with_call(ending, name, tool_parameters(schema)):
            finding = scene.finding(
                call.node,
                f"The model in {node_name(call.node)} wrote a call to {one_line(name)} as text, so no tool ran.",
                [f"its reply: {one_line(text, 200)}"],
                about=[name],
                clue=CALLS,
            )
            return _Spelled(finding, text)
    return None


def _ends_with_call(text: str, name: str, parameters: Collection[str]) -> bool:
    word = re.escape(name)
    in_tags = rf"""<(\w+(=| name=["'])|tool_call>\s*){word}["'>\s].*</[\w:]+>"""
    in_python = rf"^(<[^<>]*>|[\[`])*{word}\((\w+=.*|[\"'{{].*)?\)"
    found = re.search(in_tags, text, re.DOTALL), *re.finditer(in_python, text, re.MULTILINE)
    if any(each and _CLOSING.fullmatch(text, each.end()) for each in found):
        return True
    # The name is in the last object, or leads it at the start of a line.
    start, value = _last_object(text)
    is_led = re.search(rf"(^|[\]>:=] ?){word}(\W*|\[\w+\]|\n[\w ]+:\s*)\Z", text[:start], re.MULTILINE)
    return _is_call(value, name, parameters) or bool(is_led and _are_arguments(value, parameters))


def _last_object(text: str) -> tuple[int, Value]:
    """Returns the JSON object that ends a text, with its start."""
    start, decoder = -1, json.JSONDecoder(strict=False)
    for _ in range(_MOST_OBJECTS):
        if (start := text.find("{", start + 1)) < 0:
            break
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, start)
            if _CLOSING.fullmatch(text, end):
                return start, value
            start = end - 1
    return 0, None


def _is_call(value: Value, name: str, parameters: Collection[str]) -> bool:
    """Models differ in what they name the keys of a call, so only its shape counts."""
    if not isinstance(value, dict):
        return False
    if name in value.values():
        return any(_are_arguments(each, parameters) for each in value.values())
    return any(
        _is_call(at(each, (0,)) if isinstance(each, list) else each, name, parameters) for each in value.values()
    )


def _are_arguments(value: Value, parameters: Collection[str]) -> bool:
    if isinstance(value, str) and value.startswith("{"):
        value = _last_object(value)[1]
    return isinstance(value, dict) and (not value or any(key in parameters for key in value))
