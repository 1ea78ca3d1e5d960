from collections.abc import Iterator
from typing import NamedTuple

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding, LogLine
from backedge.model.wording import node_name

_COMPARED = 200


class _Deliveries(NamedTuple):
    """What has become of the tokens of a run's model calls."""

    left_out: frozenset[tuple[str, ...]]
    """The paths of the nodes whose calls were in a subgraph that the caller did not ask for."""
    any_streamed: bool
    last_reply: str


@Rule(
    "not-streamed",
    Topic.RUNS,
    what="The caller asked for tokens, and every model call was in a subgraph that it left out.",
    fix="Pass subgraphs=True to stream(). Each item then comes with the namespace of its subgraph.",
    not_reported="hidden subagents beside a root that streams; a model that is tagged `nostream`; a node that relays "
    "the tokens to the custom stream",
)
def not_streamed(scene: Scene) -> Iterator[Finding]:
    earlier = [] if scene.begins_run else scene.recall(_Deliveries)
    calls = [call for call in scene.model_calls if call.delivery]
    if not (earlier or calls):
        return
    namespace = scene.step.entry.namespace
    left_out = frozenset((*namespace, call.node) for call in calls if call.delivery == "subgraph")
    left_out = left_out.union(*(each.left_out for each in earlier))
    any_streamed = any(each.any_streamed for each in earlier) or any(call.delivery == "streamed" for call in calls)
    replies = [*(each.last_reply for each in earlier), *(call.reply[0].text for call in calls if call.reply)]
    last_reply = next(filter(None, reversed(replies)), "")[:_COMPARED]
    any_streamed = any_streamed or _is_relayed(scene, last_reply)
    scene.remember(_Deliveries(left_out, any_streamed, last_reply))
    if left_out and not any_streamed and not scene.step.entry.ns and not scene.step.next:
        yield scene.finding(
            min(left_out)[0],
            'The caller streamed "messages" without subgraphs=True, and every model call was in a subgraph, '
            "so it got no token as it was written.",
            (f"not streamed: {'/'.join(map(node_name, path))}" for path in sorted(left_out)),
        )


def _is_relayed(scene: Scene, reply: str) -> bool:
    """Says whether the root graph's custom stream has the reply's letters, in order, over several chunks."""
    chunks = [] if scene.step.entry.ns else [each.text for each in scene.step.noted(LogLine) if each.stream == "custom"]
    streamed = iter("".join(chunks))
    return len(chunks) > 1 and all(letter in streamed for letter in reply if letter.isalnum())
