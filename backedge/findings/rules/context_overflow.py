from collections import Counter
from collections.abc import Iterator

from backedge.base.text import one_line, plural
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.history.requests import TOOL_RESULTS, context_of
from backedge.model import Call, Finding
from backedge.model.wording import node_name

_TOOLS_SHOWN = 3


@Rule(
    "context-overflow",
    Topic.FAILURES,
    what="A provider refused a request as too long. The finding says what fills it.",
    fix="Shorten what fills it, or trim or summarise the conversation, as SummarizationMiddleware does.",
    not_reported="an overflow that the node recovered from",
)
def context_overflow(scene: Scene) -> Iterator[Finding]:
    for call in scene.refused_calls:
        if not call.overflowed or not (parts := context_of(call)):
            continue
        total, (largest, size) = sum(each for _, each in parts), parts[0]
        evidence = [f"{part}: {each:,} characters" for part, each in parts]
        fix = ""
        if largest == TOOL_RESULTS:
            tools = _results_by_tool(call)
            evidence[1:1] = [f"  {plural(count, 'result')} of {name}: {each:,}" for name, count, each in tools]
            largest, size = f"results of {tools[0][0]}, which every later request sends again", tools[0][2]
            fix = f"Have {tools[0][0]} return less, or clear its old results, as ContextEditingMiddleware does."
        yield scene.finding(
            call.node,
            f"The request in {node_name(call.node)} was too long for {one_line(call.name)}. "
            f"{size * 100 // total}% of it is the {largest}.",
            evidence,
            fix=fix,
            clue=CALLS,
        )


def _results_by_tool(call: Call) -> list[tuple[str, int, int]]:
    """Returns (tool, results, characters), largest first."""
    names = {asked.id: asked.name for message in call.prompt for asked in message.tool_calls}
    counts, sizes = Counter[str](), Counter[str]()
    for message in (each for each in call.prompt if each.role == "tool"):
        name = one_line(names.get(message.answers) or message.name or "a tool")
        counts[name] += 1
        sizes[name] += len(message.text)
    return [(name, counts[name], size) for name, size in sizes.most_common(_TOOLS_SHOWN)]
