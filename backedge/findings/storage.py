"""Rules about what checkpoints hold."""

from collections.abc import Iterator
from itertools import islice

from backedge.findings.scene import Scene, written
from backedge.findings.trail import Trail
from backedge.model import Finding, LossyValue
from backedge.model.messages import is_conversation
from backedge.model.wording import byte_size

STATE_BLOAT = "state-bloat"
LARGE = 500_000
GROWN = 200_000
GROWTHS = 10
CONVERSATION_ALLOWANCE = 4
"""A conversation is meant to grow, and may be this many times larger."""
_STEPS_SHOWN = 6
_STEPS_SEARCHED = 200


def state_bloat(scene: Scene) -> Iterator[Finding]:
    channels = scene.trail.channels
    for name, channel in channels.items():
        if channel.size < GROWN or channel.since != scene.step.entry.step or (STATE_BLOAT, name) in scene.known:
            continue
        allowance = CONVERSATION_ALLOWANCE if is_conversation(scene.step.values[name]) else 1
        share, size = channel.size / sum(each.size for each in channels.values()), byte_size(channel.size)
        if channel.growths >= GROWTHS and channel.grown >= GROWN * allowance:
            message = f"{name!r} keeps growing: {channel.growths:,} times in this run without shrinking, to {size}."
            fix = "Keep only the items that later steps need, or put them in a store and keep their keys."
        elif channel.size >= LARGE * allowance and share > 0.5:
            message = f"{name!r} holds {size}, which is {share:.0%} of the checkpoint."
            fix = "Put the value in a store or a file and keep its key, or declare the channel an UntrackedValue."
        else:
            continue
        largest = sorted(channels.items(), key=lambda item: -item[1].size)[:5]
        evidence = [
            "by channel: " + ", ".join(f"{each} {byte_size(tracked.size)}" for each, tracked in largest),
            *_sizes_by_step(scene.trail, name),
        ]
        node = scene.step.last_writer(name)
        yield scene.finding(node, message, fix, evidence, about=[name], shared=True, clue=written(name))


def _sizes_by_step(trail: Trail, name: str) -> list[str]:
    recent = (each.channels[name] for each in islice(trail.back(), _STEPS_SEARCHED) if name in each.channels)
    sizes = sorted({each.since: each.size for each in recent}.items())
    shown = sizes[:: -max(-(-len(sizes) // _STEPS_SHOWN), 1)][::-1]
    largest = max(size for _, size in shown)
    return [f"step {step:<4} {byte_size(size):>9} {'█' * round(16 * size / largest)}".rstrip() for step, size in shown]


def lossy_type(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.own_noted(LossyValue):
        if note.comes_back is None:
            message = f"{note.path} is of type {note.went_in}, which LangGraph's checkpointers cannot store."
            fix = "Pass it in the run's context, or declare the channel an UntrackedValue."
        else:
            message = f"{note.path} goes in as {note.went_in}, and comes back from a checkpoint as {note.comes_back}."
            fix = f"Store it as {note.comes_back}, or as a dataclass or model that is defined at the top of a module."
            if not note.importable:
                fix = f"Define {note.went_in} at the top of a module, where LangGraph can import it."
        evidence = [f"in this run: {note.went_in}", f"after a resume: {note.comes_back or 'not stored'}"]
        about, node = [note.channel, note.went_in], scene.step.last_writer(note.channel)
        yield scene.finding(node, message, fix, evidence, about=about, shared=True, clue=written(note.channel))
