"""What a rule is given, and how it reports."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from backedge.findings.trail import Trail
from backedge.model import (
    ABSENT,
    Call,
    Change,
    ChannelInfo,
    Ending,
    Failure,
    Finding,
    NodeInfo,
    SourceSpan,
    Step,
    Task,
    TaskRun,
    Write,
)
from backedge.model.wording import preview

_T = TypeVar("_T")
_MAX_EVIDENCE = 12


CALLS = r"\.a?(invoke|stream|batch)\("
"""A pattern for a call to a model, a tool or a subgraph."""
ASKS = r"\binterrupt\("
CATCHES = r"\bexcept\b|return_exceptions|suppress\("


@dataclass(frozen=True)
class SubgraphRun:
    """One call of a subgraph by a task of the step that a rule is given."""

    task: Task
    first_id: str
    last: Step
    trail: Trail | None
    """The trail of its last step, if its steps have been read."""


@dataclass
class Scene:
    """One step, with what the rules know of the steps before it."""

    step: Step
    trail: Trail
    """The trail that ends with this step."""
    outer_trails: Sequence[Trail]
    """Those of the graphs around a subgraph, innermost first."""
    subgraph_runs: Sequence[SubgraphRun]
    known: Set[tuple[str, ...]]
    """The keys of the findings on the way here, which a rule need not work out again."""
    is_first_child: bool
    """No earlier step followed from its parent."""
    memories: defaultdict[type, dict[str, Any]]
    """What the rules have remembered in this scan: by its class, and then by the checkpoint."""

    def __post_init__(self) -> None:
        step = self.step
        own = step.own_noted(Call) if (failed := step.checkpoint.failed) else []
        self.model_calls = [call for call in (*step.noted(Call), *own) if call.kind == "model"]
        """Those that led to this step, and then those of a step that failed from here."""
        self.failure = None if step.entry.ns else _failure(step, failed)
        """What ended the run here. It is given at the root graph's step alone."""

    def memory(self, kind: type[_T]) -> dict[str, _T]:
        """Returns what has been remembered of one class, by checkpoint, in the order in which those were first read."""
        return self.memories[kind]

    def remember(self, value: _T) -> _T:
        """Keeps a value for later steps. A step may be read again, so the value must never be changed."""
        self.memories[type(value)][self.step.id] = value
        return value

    def recall(self, kind: type[_T]) -> list[_T]:
        """Returns what was remembered just before: at the end of each subgraph that ran, or else at the last step."""
        if not (memory := self.memories[kind]):
            return []
        entry = self.step.entry
        begins_subgraph = entry.ns and entry.kind == "input"
        last_id = entry.anchor_id if begins_subgraph else entry.parent_id
        ids = [run.last.id for run in self.subgraph_runs] or [last_id or ""]
        return [memory[each] for each in ids if each in memory]

    @property
    def begins_run(self) -> bool:
        return self.step.entry.kind == "input" and not self.step.entry.ns

    @property
    def refused_calls(self) -> list[Call]:
        """The model calls whose errors failed a task that started from here."""
        if not self.step.checkpoint.failed:
            return []
        tries = {run.task_id: run for run in self.step.own_noted(TaskRun)}
        last = {call.task_id: call for call in self.step.own_noted(Call) if call.kind == "model"}
        return [call for id_, call in last.items() if call.error and id_ in tries and tries[id_].failure]

    @property
    def failed_node(self) -> str | None:
        """A node that started from this step's checkpoint and failed."""
        return next((task.node for task in self.step.checkpoint.failed), None)

    @property
    def has_stopped(self) -> bool:
        """Whether the run ended or failed here."""
        return self.failed_node is not None or (not self.step.next and bool(self.step.tasks))

    def node(self, name: str | None) -> NodeInfo | None:
        """Returns None without the graph's code."""
        return self.step.graph.nodes.get(name or "") if self.step.graph else None

    def channel(self, name: str) -> ChannelInfo | None:
        """Returns None without the graph's code."""
        return (self.step.graph.channels or {}).get(name) if self.step.graph else None

    def sources(self, node: str | None) -> tuple[SourceSpan, ...]:
        """Returns the node's function and then its routers, where those are the user's own."""
        info = self.node(node)
        spans = (info.source, *info.routers) if info else ()
        return tuple(span for span in spans if span and span.is_users)

    def tool_source(self, name: str) -> SourceSpan | None:
        """Returns a tool's function, if a node of this graph holds it and it is the user's own."""
        spans = (node.tools.get(name) for node in self.step.graph.nodes.values()) if self.step.graph else ()
        return next((span for span in spans if span and span.is_users), None)

    def is_library(self, node: str) -> bool:
        info = self.node(node)
        return bool(info and info.source and not info.source.is_users)

    def finding(
        self,
        node: str | None,
        message: str,
        evidence: Iterable[str] = (),
        *,
        fix: str = "",
        about: Iterable[str] = (),
        shared: bool = False,
        clue: str = "",
        source: SourceSpan | None = None,
    ) -> Finding:
        """Makes a finding at this step. The scan gives it its rule's code, and the rule's fix if it has none.

        `about` tells it from the node's other findings or, if `shared`, from those of every node and subgraph.
        Its line is the first that matches the pattern `clue`, in `source` or else in the node's own code.
        """
        entry, lines = self.step.entry, list(evidence)
        if len(lines) > _MAX_EVIDENCE:
            lines[_MAX_EVIDENCE - 1 :] = [f"and {len(lines) - _MAX_EVIDENCE + 1:,} more"]
        subject = (*about,) if shared else (*entry.namespace, node or "", *about)
        location = _locate((source,) if source else self.sources(node), clue)
        return Finding("", node, entry.step, entry.id, message, fix, tuple(lines), entry.namespace, location, subject)

    def explanation(self, message: str, evidence: Iterable[str]) -> Finding:
        """Makes a finding about `failure`, at the node and the line that raised it."""
        assert self.failure is not None
        *namespace, node = (self.failure.node or "").split("/")
        graph = self.step.graph.at(namespace) if self.step.graph else None
        source = graph.nodes[node].source if graph and node in graph.nodes else None
        finding = self.finding(node or None, message, evidence, about=namespace, source=source)
        frames = self.failure.frames
        location = (frames[-1].file, frames[-1].line) if frames else finding.location
        return replace(finding, namespace=tuple(namespace), location=location)


def _failure(step: Step, failed: Sequence[Task]) -> Failure | None:
    """Another program's database has only the error that LangGraph stored."""
    if endings := [each for each in step.own_noted(Ending) if each.failure]:
        return endings[-1].failure
    if failed and not step.own_noted(TaskRun):
        return Failure(str(failed[0].error), node=failed[0].node)
    return None


def mention(name: str) -> str:
    """Returns a pattern for a key or a node's name in code: quoted, as an attribute, or as a keyword."""
    name = re.escape(name)
    return rf"""["']{name}["']|\.{name}\b|\b{name}=(?!=)"""


def written(name: str) -> str:
    """Returns a pattern for a key where a dict is built."""
    return rf"""["']{re.escape(name)}["']\s*:|\b{re.escape(name)}=(?!=)"""


def nearest(name: str, known: Iterable[str]) -> str | None:
    spellings = {each.lower(): each for each in known if not each.startswith("__")}
    return next((spellings[each] for each in difflib.get_close_matches(name.lower(), spellings, n=1)), None)


def _locate(spans: tuple[SourceSpan, ...], clue: str) -> tuple[str, int] | None:
    for span in spans if clue else ():
        for number, line in enumerate(span.text.splitlines(), span.line):
            if re.search(clue, line):
                return span.path, number
    return (spans[0].path, spans[0].line) if spans else None


def before_and_after(change: Change, write: Write | None = None) -> list[str]:
    sides = [("before", change.before), *([("wrote", write.value)] if write else []), ("after", change.after)]
    return [f"{side}: {preview(value, 120)}" for side, value in sides if value is not ABSENT]
