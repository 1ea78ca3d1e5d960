from collections.abc import Iterator, Set

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.findings.source import keys_read_from
from backedge.history.calls import parsed
from backedge.history.requests import tool_name, tool_parameters
from backedge.model import Finding, SourceSpan, Value
from backedge.model.messages import is_conversation
from backedge.model.values import at
from backedge.model.wording import preview

_STATE = "state"
"""What LangGraph's own examples name the argument that is injected."""


@Rule(
    "uninjected-state",
    Topic.AGENTS,
    what="The model called a tool that takes the graph's state as an ordinary argument, and so made the state up.",
    fix="Declare the argument as Annotated[…, InjectedState], or take a ToolRuntime and read its state.",
    not_reported="an argument that is only named `state`, and whose keys are not the graph's",
)
def uninjected_state(scene: Scene) -> Iterator[Finding]:
    graph = scene.step.graph
    for call in scene.model_calls if graph and graph.channels else ():
        for asked in call.reply[0].tool_calls if call.reply else ():
            if "{" not in asked.args[1:]:
                continue  # No argument is an object.
            arguments = parsed(asked.args)
            schema = next((each for each in call.settings.tools if tool_name(each) == asked.name), None)
            for name, declared in tool_parameters(schema).items():
                given, source = at(arguments, (name,)), scene.tool_source(asked.name)
                if isinstance(given, dict) and _is_state(scene, name, declared, given.keys(), source):
                    held = {key: scene.step.values[key] for key in given if key in scene.step.values}
                    yield scene.finding(
                        call.node,
                        f"The tool {one_line(asked.name)} takes the graph's state as an ordinary argument, "
                        f"{name!r}, so the model made one up.",
                        [f"the model gave: {preview(given, 120)}", f"the state has: {preview(held, 120)}"],
                        about=[asked.name],
                        shared=True,
                        clue=r"\bdef\b",
                        source=source,
                    )


def _is_state(scene: Scene, name: str, declared: Value, given: Set[str], source: SourceSpan | None) -> bool:
    """Goes by the keys that the argument's type declares, or else that the tool reads, or else that the model gave."""
    channels = (scene.step.graph and scene.step.graph.channels) or {}
    fields = at(declared, ("properties",))
    typed = set(fields) if isinstance(fields, dict) else set()
    keys = typed or (set(keys_read_from(source, name)) if source else set()) or given
    if not keys or not all(key in channels for key in keys):
        return False
    has_conversation = any(is_conversation(scene.step.values.get(key)) for key in typed)
    return name.rpartition("_")[2] == _STATE or (has_conversation and len(typed) > 1)
