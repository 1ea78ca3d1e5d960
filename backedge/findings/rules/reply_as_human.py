from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.findings.chat import read_messages
from backedge.findings.replies import recent_replies
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.model import Finding, Returned
from backedge.model.wording import node_name


@Rule(
    "reply-as-human",
    Topic.AGENTS,
    what="A node wrote a model's bare text to a conversation, whose reducer made it the user's message.",
    fix="Write the reply itself, and not its content. If it is meant as the user's, wrap it in a HumanMessage.",
    not_reported="an explicit `HumanMessage`, as from a critic; text that no model said; a person's answer",
)
def reply_as_human(scene: Scene) -> Iterator[Finding]:
    replies, tasks = recent_replies(scene), scene.step.tasks
    for note in scene.step.noted(Returned) if replies else ():
        answers = [answer for task in tasks if task.id == note.task_id for answer in task.answers]
        for channel in note.bare_texts:
            for message in read_messages(scene.trail.added.get(channel, ())):
                is_a_reply = any(message.text.strip() == each.text for each in replies)
                if message.role == "human" and is_a_reply and message.text not in answers:
                    yield scene.finding(
                        note.node,
                        f"{node_name(note.node)} wrote a model's reply to {channel!r} as bare text, "
                        "so it is stored as something that the user said.",
                        [f"human: {one_line(message.text, 120)}"],
                        about=[channel],
                        clue=written(channel),
                    )
