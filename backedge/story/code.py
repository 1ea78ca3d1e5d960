"""Finds the user's own code behind a node or a tool."""

from backedge.model import SourceSpan, Step


def code_of(step: Step, node: str, tool: str | None = None) -> SourceSpan | None:
    """Returns the source of one of a node's tools, or else of the node, as it was at a step."""
    if not (step.graph and (info := step.graph.nodes.get(node))):
        return None
    span = (info.tools.get(tool) if tool else None) if info.tools else info.source
    return span if span and span.is_users else None
