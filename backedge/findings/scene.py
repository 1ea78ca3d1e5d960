"""What a rule is given, and how it reports."""

import difflib
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from backedge.findings.trail import Trail
from backedge.model import ABSENT, Change, ChannelInfo, Finding, NodeInfo, SourceSpan, Step, Task, Write
from backedge.model.wording import preview

_MAX_EVIDENCE = 12
_LIBRARY = re.compile(r"(site|dist)-packages/(lang|deepagents)")
"""The files of LangGraph, LangChain and their agents. The user's own graph may be an installed package too."""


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


class Scene(NamedTuple):
    step: Step
    trail: Trail
    """The trail that ends with this step."""
    subgraph_runs: Sequence[SubgraphRun]
    known: Set[tuple[str, ...]]
    """The keys of the findings on the way here, which a rule need not work out again."""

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
        return tuple(span for span in spans if span and not _LIBRARY.search(span.path))

    def is_library(self, node: str) -> bool:
        info = self.node(node)
        return bool(info and info.source and _LIBRARY.search(info.source.path))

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
