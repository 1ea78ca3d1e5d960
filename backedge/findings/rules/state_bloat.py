from collections.abc import Iterator
from itertools import islice

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.findings.trail import Trail
from backedge.model import Finding
from backedge.model.messages import is_conversation
from backedge.model.wording import byte_size

LARGE = 500_000
GROWN = 200_000
GROWTHS = 10
CONVERSATION_ALLOWANCE = 4
"""A conversation is meant to grow, and may be this many times larger."""
_STEPS_SHOWN = 6
_STEPS_SEARCHED = 200


@Rule(
    "state-bloat",
    Topic.STATE,
    what="A channel holds 500 kB and over half of the checkpoint, or has gained 200 kB over ten or more steps "
    "of one run without shrinking. Bytes are shown by channel and by step.",
    fix="Keep the value in a store, and its key in the state.",
    not_reported="a message list, until it reaches four times those sizes",
    unwatched="whole",
)
def state_bloat(scene: Scene) -> Iterator[Finding]:
    channels = scene.trail.channels
    for name, channel in channels.items():
        key = state_bloat.code, name
        if channel.size < GROWN or channel.since != scene.step.entry.step or key in scene.known:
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
        yield scene.finding(node, message, evidence, fix=fix, about=[name], shared=True, clue=written(name))


def _sizes_by_step(trail: Trail, name: str) -> list[str]:
    recent = (each.channels[name] for each in islice(trail.back(), _STEPS_SEARCHED) if name in each.channels)
    sizes = sorted({each.since: each.size for each in recent}.items())
    shown = sizes[:: -max(-(-len(sizes) // _STEPS_SHOWN), 1)][::-1]
    largest = max(size for _, size in shown)
    return [f"step {step:<4} {byte_size(size):>9} {'█' * round(16 * size / largest)}".rstrip() for step, size in shown]
