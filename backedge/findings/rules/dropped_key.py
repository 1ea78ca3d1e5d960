import re
from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, mention, nearest, written
from backedge.model import END, START, Finding, Returned, Task
from backedge.model.conventions import ROOT
from backedge.model.wording import who


@Rule(
    "dropped-key",
    Topic.STATE,
    what="A node or the input gave a key that the schema lacks. The nearest key is suggested.",
    fix="Correct it, or add it to the schema.",
    not_reported="a subgraph's private keys; a key that the node's router reads; keys that came in a `Send`",
    unwatched="part",
)
def dropped_key(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    known = [*((step.graph.channels or ()) if step.graph else ()), *step.values]
    returned = {note.task_id: note.strange_keys for note in step.noted(Returned)}
    for task in step.tasks:
        for key in _dropped(scene, task, returned.get(task.id, ())):
            if key in known and task.node == START:
                schema, fix = "input schema", f"Add {key!r} to the graph's input schema, or leave it out."
            elif near := nearest(key, known):
                schema, fix = "state", f"Did you mean {near!r}? If not, add {key!r} to the state's schema."
            else:
                schema, fix = "state", f"Add {key!r} to the state's schema, or leave it out."
            message = f"{who(task.node)} gave the key {key!r}, which the {schema} lacks, so LangGraph dropped it."
            evidence = [
                f"kept: {', '.join(dict(task.writes)) or 'nothing'}",
                f"channels: {', '.join(dict.fromkeys(known))}",
            ]
            yield scene.finding(task.node, message, evidence, fix=fix, about=[key], clue=written(key))


def _dropped(scene: Scene, task: Task, keys: tuple[str, ...]) -> list[str]:
    step = scene.step
    # A subgraph is meant to take only part of its parent's state.
    if task.node == START and not step.entry.ns and scene.trail.previous and not step.caveats:
        # An untracked value leaves no write, and shows only among the updated channels.
        keys = scene.trail.previous.input_keys if step.checkpoint.updated else ()
    if not keys or not {END, ROOT}.isdisjoint(dict(task.writes)):
        return []
    kept = {*dict(task.writes), *step.checkpoint.updated}
    # A router is shown the keys that the state drops, and some graphs steer by one.
    routers = "".join(span.text for span in step.graph.nodes[task.node].routers) if step.graph else ""
    return [key for key in keys if not (key in kept or key.startswith("__") or re.search(mention(key), routers))]
