from collections.abc import Iterator
from dataclasses import replace

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.wording import preview


@Rule(
    "repeated-tool-call",
    Topic.AGENTS,
    what="Three turns in a row made the same calls and got the same results. The screen holds the run there.",
    fix="Have the tool's result tell the model what to do next, say in the prompt when to stop, "
    "and cap the calls, as ToolCallLimitMiddleware does.",
    not_reported="polling: the result changes, or the run waits; turns between which a person spoke or answered",
    unwatched="whole",
)
def repeated_tool_call(scene: Scene) -> Iterator[Finding]:
    for channel in scene.trail.progress.repeating:
        turns = scene.trail.progress.turns[channel]
        tools = sorted({call.name for call, _ in turns.results})
        finding = scene.finding(
            scene.step.last_writer(channel) or scene.trail.nodes[-1],
            f"{turns.length} turns in a row made the same call to {one_line(', '.join(tools))} "
            "and got the same result. Each further lap is another model call.",
            (
                f"{one_line(f'{call.name}({call.args})', 120)} → {preview(result, 120)}"
                for call, result in turns.results
            ),
            about=tools,
            shared=True,
        )
        yield replace(finding, cycle=scene.trail.nodes)
