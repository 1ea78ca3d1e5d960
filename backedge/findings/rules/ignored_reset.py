from collections.abc import Iterator

from backedge.base.text import plural
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.findings.source import only_empties
from backedge.model import Finding
from backedge.model.wording import node_name, preview


@Rule(
    "ignored-reset",
    Topic.STATE,
    what="A node wrote an empty list or dict to clear a channel that appends or merges.",
    fix="Write Overwrite([]).",
    not_reported="a search with no hits, or any node whose code can return other items; the input",
)
def ignored_reset(scene: Scene) -> Iterator[Finding]:
    """Only the node's code tells a reset from a search with no hits."""
    for change in scene.step.changes:
        held = change.before
        if change.effect != "unchanged" or not change.reducer or not (isinstance(held, list | dict) and held):
            continue
        for node, value in ((write.node, write.value) for write in change.writes):
            info = scene.node(node)
            if value != type(held)() or not (info and info.source) or scene.is_library(node):
                continue
            if only_empties(info.source, change.channel):
                yield scene.finding(
                    node,
                    f"{node_name(node)} wrote {preview(value)} to {change.channel!r}, whose reducer adds to it, "
                    f"so its {plural(len(held), 'item')} stayed.",
                    [f"still holds: {preview(held, 120)}", f"reducer: {change.reducer}"],
                    fix=f"To empty it, write Overwrite({preview(value)}), from langgraph.types. "
                    "To change nothing, leave the key out.",
                    about=[change.channel],
                    clue=written(change.channel),
                )
