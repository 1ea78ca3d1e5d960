import re
from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, mention
from backedge.history.diff import diff
from backedge.model import Change, Finding, Mutation, Object, TaskRun
from backedge.model.values import parts
from backedge.model.wording import node_name, path_text, preview

_IN_PLACE = r".*(\.(append|extend|insert|update|add|pop|remove|clear|sort|reverse|setdefault)\(|[^=!<>]=[^=])"


@Rule(
    "mutated-state",
    Topic.STATE,
    what="A node or a reducer changed a value in place, a router assigned to the state, or a node assigned a "
    "value or a trimmed list and did not return it.",
    fix="Build a new value, and return it.",
    not_reported="a change that the node also returns, unless the channel appends; untracked values; a `Send`'s own "
    "payload",
    limits="It looks at 300 containers or messages in each channel, and inside no object but a dataclass or a "
    "Pydantic model.",
    unwatched="part",
)
def mutated_state(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.noted(Mutation) if scene.step.noted(TaskRun) else _unwritten(scene):
        evidence = [f"{note.path} was {note.before}", f"{note.path} became {note.after}"]
        channel, clue = note.channel, f"({mention(note.channel)}){_IN_PLACE}"
        if note.how == "reduced":
            info = scene.channel(channel)
            message = (
                f"The reducer {info.reducer if info else ''} changed {channel!r} in place, with a write from "
                f"{node_name(note.node)}. After a conditional edge, such a write is applied twice."
            )
            fix = "Have the reducer build a new value, as in `left + right` or `{**left, **right}`."
            yield scene.finding(
                note.node, message, evidence, fix=fix, about=[channel], shared=True, clue=mention(channel)
            )
            continue
        if _written_back_by_sibling(scene, note):
            continue
        suspects = [note.node, *note.alongside]
        likely = [node for node in suspects if any(re.search(clue, span.text) for span in scene.sources(node))]
        suspects = likely if len(likely) == 1 else suspects
        names = " or ".join(map(node_name, suspects))
        if note.how == "changed":
            message = f"{names} changed {channel!r} in place. No write records that, so a resumed run may not have it."
            fix = f"Leave the state as it is, and return the change: {{{channel!r}: …}}."
        elif note.how != "routed" and scene.is_library(note.node):
            continue  # It uses its copy as scratch space, and the user could not change that.
        elif note.how == "routed":
            if not ((node_info := scene.node(note.node)) and set(node_info.routers) & set(scene.sources(note.node))):
                continue
            message = f"The router after {names} assigned to {channel!r}. A router cannot write, so that is lost."
            fix = "Make the change in a node, or route from the node with Command(update=…, goto=…)."
        elif note.how == "trimmed":
            if not any(each.channel == channel and each.effect == "append" for each in scene.step.changes):
                continue
            message = f"{names} trimmed {channel!r} in its copy of the state only, so the stored list keeps growing."
            fix = "Return a RemoveMessage for each message to drop, or an Overwrite. To trim for one call, use a local."
        else:
            message = f"{names} assigned to {channel!r} in its copy of the state and did not return it, so it is lost."
            fix = f"Return the value: {{{channel!r}: …}}."
        yield scene.finding(suspects[0], message, evidence, fix=fix, about=[channel], clue=clue)


def _written_back_by_sibling(scene: Scene, note: Mutation) -> bool:
    """The first of several parallel tasks to end sees the change, before the one that made it has returned it."""
    change = scene.step.change_to(note.channel)
    return bool(change and change.reducer is None and any(write.node in note.alongside for write in change.writes))


def _unwritten(scene: Scene) -> Iterator[Mutation]:
    """What stored data shows by itself: a saver that stores whole states keeps a change that no task wrote."""
    step, previous = scene.step, scene.trail.previous
    # Across a resume, a value also changes if it does not come back as it went in.
    if step.caveats or not (scene.trail.unaided and previous and previous.unaided and step.checkpoint.updated):
        return
    node, *others = scene.trail.nodes
    for change in step.changes:
        if change.writes or change.channel in step.checkpoint.updated or not _both_hold_parts(change):
            continue
        deltas = diff({change.channel: change.before}, {change.channel: change.after})
        # LangGraph itself gives a message its id in place.
        if delta := next((each for each in deltas if each.path[-1] != "id" and not isinstance(each.old, Object)), None):
            sides = preview(delta.old, 120), preview(delta.new, 120)
            yield Mutation("", node, change.channel, "changed", path_text(delta.place), *sides, tuple(others))


def _both_hold_parts(change: Change) -> bool:
    """Some channels empty themselves after a step, and that is no change in place."""
    return parts(change.before) is not None and bool(parts(change.after))
