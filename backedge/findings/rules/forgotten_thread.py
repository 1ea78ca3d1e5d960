from collections.abc import Iterator
from dataclasses import replace

from backedge.findings.chat import read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.observations import NewSaver
from backedge.model.wording import headline, preview


@Rule(
    "forgotten-thread",
    Topic.RUNS,
    what="A program used a thread's id again on a new in-memory saver, made at the same line as the last.",
    fix="Make the saver once, and use it for every turn. If each run is meant to start afresh, give each its own id.",
    not_reported="separate tests; savers that were made side by side, or that held several runs; an input that "
    "brings the conversation with it",
)
def forgotten_thread(scene: Scene) -> Iterator[Finding]:
    given = scene.step.checkpoint.input
    for note in scene.step.own_noted(NewSaver):
        lists = [each for each in given.values() if isinstance(each, list)] if isinstance(given, dict) else []
        if not any(message.role == "ai" for each in lists for message in read_messages(each)):
            finding = scene.finding(
                None,
                f"The thread {preview(note.thread_id)} ran before in this process, on another InMemorySaver. "
                "This run has a new one, so it starts with none of that state.",
                [f"input: {headline(given, 120)}"],
            )
            yield replace(finding, location=(note.path, note.line))
