import re
from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.model import Call, Finding
from backedge.model.providers import MEDIA_BLOCKS
from backedge.model.values import at, listed
from backedge.model.wording import node_name

_MESSAGE = re.compile(r"\b(Human|AI|System|Tool)Message\(content=|^content=\[", re.MULTILINE)
_MEDIA = re.compile(f"'type': '({'|'.join(MEDIA_BLOCKS)})'")
_ENDS = 3
"""A template's own messages are looked for among this many at each end of a prompt."""


@Rule(
    "messages-as-text",
    Topic.AGENTS,
    what="A template put the `repr` of messages into a prompt's text, so the model never got their image or file.",
    fix='Pass the messages as messages: put MessagesPlaceholder("messages") in the template, in place of "{messages}".',
    not_reported="messages that hold only text; a transcript for a judge, which ends with the reply to be judged",
)
def messages_as_text(scene: Scene) -> Iterator[Finding]:
    for call in scene.model_calls:
        for message in (*call.prompt[:_ENDS], *call.prompt[-_ENDS:]):
            if message.role not in ("human", "system") or "content=[" not in message.text:
                continue
            flattened, media = [*_MESSAGE.finditer(message.text)], _MEDIA.search(message.text)
            if flattened and media and flattened[-1][1] != "AI" and _is_lost(scene, call, media[1]):
                yield scene.finding(
                    call.node,
                    f"The prompt in {node_name(call.node)} holds messages as the text of their repr, "
                    f"so the model never got their {media[1]} block.",
                    [f"{message.role}: {one_line(message.text[flattened[0].start() :], 160)}"],
                    clue=CALLS,
                )


def _is_lost(scene: Scene, call: Call, kind: str) -> bool:
    """The state has such a block and the prompt has none. A person may only have pasted a repr."""
    state = scene.step.before if call in scene.step.notes else scene.step.values
    messages = (each for value in state.values() for each in listed(value))
    is_held = any(at(block, ("type",)) == kind for each in messages for block in listed(at(each, ("content",))))
    return is_held and not any(f'"type": "{kind}"' in each.extra for each in call.prompt)
