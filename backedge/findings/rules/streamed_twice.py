from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.findings.replies import recent_replies
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.observations import StreamedMessage
from backedge.model.wording import node_name

_QUOTED_CHARACTERS = 40
"""A shorter reply, such as a label, may well be part of another message."""


@Rule(
    "streamed-twice",
    Topic.RUNS,
    what="The caller was streamed a reply, and then the same text again, in a message with a new id.",
    fix='Return the reply itself, or give the new message its id. Or tag the model "nostream".',
    not_reported="the same node under `invoke`, or where the reply's tokens were not streamed",
)
def streamed_twice(scene: Scene) -> Iterator[Finding]:
    replies = recent_replies(scene)
    for note in scene.step.noted(StreamedMessage) if replies else ():
        # Where several models said the same, the message is taken for the last one's.
        said = next((each for each in reversed(replies) if _repeats(note.text.strip(), each.text)), None)
        if said and said.delivery == "streamed":
            yield scene.finding(
                note.node,
                f"{node_name(note.node)} returned a reply's text in a message with a new id, "
                "so the caller was streamed it a second time.",
                [f"streamed by the model in {node_name(said.node)}, and again whole: {one_line(said.text, 120)}"],
                clue=r"\bAIMessage\(|\breturn\b",
            )


def _repeats(text: str, reply: str) -> bool:
    return text == reply or (len(reply) >= _QUOTED_CHARACTERS and reply in text)
