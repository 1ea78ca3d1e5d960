"""The code of the step's nodes and their routers, as it was when they ran."""

import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from textual.content import Content

from backedge.base.text import one_line, printable
from backedge.model import Call, NodeInfo, SourceSpan
from backedge.model.topology import NodePath
from backedge.model.wording import node_name
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, FAINT, MUTED, NAME, WARNING, styled
from backedge.tui.widgets.rows import Row, note

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_MAX_NODES = 8


def source_rows(view: View, selected: NodePath | None) -> Iterator[Row]:
    frames = _FRAME.findall(view.failure.traceback) if view.failure and view.at_end else []
    raised_at = {(path, int(line)) for path, line in frames}
    shown = False
    for path in nodes_in_view(view, selected):
        now = node_now(view, path)
        step = view.step
        ran = step.graph.nodes.get(path[-1]) if step and step.graph and path[:-1] == step.entry.namespace else None
        node = ran if ran and step and path[-1] in step.nodes else now or ran
        if node is None:
            continue
        remark = " as it ran; it has changed since" if now and _texts(node) != _texts(now) else ""
        for kind, name, span in spans_of(view, node, path[-1]):
            shown = True
            heading = styled((kind or "source of ", MUTED), (name, NAME), (remark, WARNING))
            place = styled((one_line(f"{Path(span.path).name}:{span.line}", 60), MUTED))
            lines = partial(_lines, span, raised_at)
            key = (path, kind, name, span.line)
            yield Row(heading, key, lines, opened=True, lines=2, aside=place, value=span.text)
    if not shown:
        yield note("No source is known here. Select a node in the graph to see its own.", key="no source")


def nodes_in_view(view: View, selected: NodePath | None) -> list[NodePath]:
    """The node that failed, those that produced the step, the one selected in the graph, or else those to come."""
    namespace = view.step.entry.namespace if view.step else ()
    ran = [(*namespace, node) for node in (view.step.nodes if view.step else ())]
    upcoming = [(*namespace, node) for node in (view.step.next if view.step else ())]
    wanted = [*view.failed_nodes, *ran, *([selected] if selected else [])]
    has_code = any((node := node_now(view, path)) and (node.source or node.routers) for path in wanted)
    return list(dict.fromkeys(wanted if has_code else [*wanted, *upcoming]))[:_MAX_NODES]


def spans_of(view: View, node: NodeInfo, name: str) -> Iterator[tuple[str, str, SourceSpan]]:
    """Yields (kind, name, source). The user's own come first: the tools that the step called, and middleware."""
    calls = [*view.step.noted(Call), *(view.step.own_noted(Call) if view.at_end else ())] if view.step else []
    called = [call.name for call in calls if call.kind == "tool" and call.node == name and call.name in node.tools]
    yield from (("tool ", one_line(tool, 60), node.tools[tool]) for tool in dict.fromkeys(called) or node.tools)
    yield from (("middleware ", one_line(each, 60), span) for each, span in node.middleware.items())
    if node.source and not node.tools:
        yield "", node_name(name), node.source
    yield from (("router of ", node_name(name), router) for router in node.routers)


def node_now(view: View, path: NodePath) -> NodeInfo | None:
    graph = view.graph.at(path[:-1]) if view.graph else None
    return graph.nodes.get(path[-1]) if graph else None


def _texts(node: NodeInfo) -> list[str]:
    return [span.text for span in (node.source, *node.routers, *node.tools.values(), *node.middleware.values()) if span]


def _lines(span: SourceSpan, raised_at: set[tuple[str, int]]) -> Iterator[Row]:
    lines = _highlighted(span.text)
    width = len(str(span.line + len(lines)))
    for number, line in enumerate(lines, span.line):
        gutter = (
            (f"{number:>{width}}✗", f"bold {BAD}")
            if (span.path, number) in raised_at
            else (f"{number:>{width}} ", FAINT)
        )
        yield Row(styled(gutter, line), lines=6, hang=width + 1, value=span.text)


@lru_cache(maxsize=64)
def _highlighted(text: str) -> list[Content]:
    from textual.highlight import highlight  # It loads Pygments.

    return highlight(printable(textwrap.dedent(text).rstrip()), language="python", tab_size=4).split(
        "\n", allow_blank=True
    )
