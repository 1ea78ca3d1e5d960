import re
from collections.abc import Iterator, Sequence

from backedge.base.text import one_line
from backedge.findings.chat import read_message
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.model import ABSENT, Call, Finding, Value
from backedge.model.providers import MEDIA_BLOCKS
from backedge.model.values import at, listed
from backedge.model.wording import node_name

_MESSAGE = re.compile(r"\b(Human|AI|System|Tool)Message\(content=")
_MEDIA = re.compile(f"'type': '({'|'.join(MEDIA_BLOCKS)})'")
_ENDS = 3
"""A template's own messages are looked for among this many at each end of a prompt."""


class _Input(tuple[Value, ...]):
    """A run's input, kept for the next step, since an entrypoint has it in no state."""


@Rule(
    "messages-as-text",
    Topic.AGENTS,
    what="A template put the `repr` of messages into a prompt's text, so the model never got their image or file.",
    fix='Pass the messages as messages: put MessagesPlaceholder("messages") in the template, in place of "{messages}".',
    not_reported="messages that hold only text; a transcript for a judge, which ends with the reply to be judged",
)
def messages_as_text(scene: Scene) -> Iterator[Finding]:
    if scene.step.checkpoint.input is not ABSENT:
        scene.remember(_Input([scene.step.checkpoint.input]))
    for call in scene.model_calls:
        for message in (*call.prompt[:_ENDS], *call.prompt[-_ENDS:]):
            if message.role not in ("human", "system") or not (media := _MEDIA.search(message.text)):
                continue
            flattened = [*_MESSAGE.finditer(message.text)]
            holder = _holder(scene, call, media[1])
            is_for_a_judge = flattened[-1][1] == "AI" if flattened else _quotes_last_reply(message.text, holder)
            if holder and not is_for_a_judge and not any(f'"type": "{media[1]}"' in each.extra for each in call.prompt):
                start = flattened[0].start() if flattened else max(media.start() - 60, 0)
                yield scene.finding(
                    call.node,
                    f"The prompt in {node_name(call.node)} holds messages as the text of their repr, "
                    f"so the model never got their {media[1]} block.",
                    [f"{message.role}: {one_line(message.text[start:], 160)}"],
                    clue=CALLS,
                )


def _holder(scene: Scene, call: Call, kind: str) -> Sequence[Value]:
    """Returns the messages in which the run has such a block. Without any, a person only pasted a repr."""
    step = scene.step
    state = step.before if call in step.notes else step.values
    given = [step.checkpoint.input, *scene.memory(_Input).get(step.entry.parent_id or "", ())]
    values = [*state.values(), *given, *(each for value in given if isinstance(value, dict) for each in value.values())]
    for messages in map(listed, values):
        if any(at(block, ("type",)) == kind for each in messages for block in listed(at(each, ("content",)))):
            return messages
    return ()


def _quotes_last_reply(text: str, messages: Sequence[Value]) -> bool:
    last = read_message(messages[-1]) if messages else None
    return bool(last and last.role == "ai" and last.text[:40] in text)
