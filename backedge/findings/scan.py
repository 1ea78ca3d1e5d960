"""The one way in to the rules: reads a thread's steps in order, and keeps what the rules find in them."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from backedge.base.progress import counted
from backedge.findings.config import project_ignores
from backedge.findings.rules import RULES
from backedge.findings.scene import Scene, SubgraphRun
from backedge.findings.trail import Trail, extend
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import Finding, Step
from backedge.model.conventions import task_id_in
from backedge.model.finding import is_ignored

Key = tuple[str, ...]


class Scan:
    """Runs every rule over a thread's steps, parents first, and keeps the findings of each branch."""

    def __init__(self, history: History, ignore: Collection[str] = (), *, last: int | None = None) -> None:
        """Queues the steps that the thread has now, or only the `last` so many of them.

        It leaves out what `ignore` silences, and what the project's config does.
        """
        self._history = history
        self._ignore = project_ignores() | set(ignore)
        self._rules = [rule for code, rule in RULES.items() if code not in self._ignore]
        self._rules_on_the_way = [rule for rule in self._rules if not rule.at_dead_ends]
        self._unread: list[str] = []
        """A heap of checkpoint ids, so that a step is always read after its parent."""
        self._queued: set[str] = set()
        self._version = history.timeline.version
        self._last_frontier = [each.entry.id for each in history.timeline.frontier()]
        """Since the last `catch_up`, these may have gained an ending, or the notes of a task that wrote nothing."""
        self._trails: dict[str, Trail] = {}
        self._memories: defaultdict[type, dict[str, Any]] = defaultdict(dict)
        self._known: dict[str, frozenset[Key]] = {}
        """What has been found on the way to each checkpoint, so that a later lap does not keep it again."""
        self._found: dict[str, tuple[Finding, ...]] = {}
        self._reported: set[Key] = set()
        self._silenced: set[Key] = set()
        self._listed: tuple[Line, tuple[Finding, ...]] | None = None
        ids = history.timeline.outlines
        self.queue(ids if last is None else heapq.nlargest(last, reversed(ids)))

    @property
    def backlog(self) -> int:
        return len(self._unread)

    def queue(self, checkpoint_ids: Iterable[str]) -> None:
        for checkpoint_id in checkpoint_ids:
            if checkpoint_id not in self._queued:
                self._queued.add(checkpoint_id)
                heapq.heappush(self._unread, checkpoint_id)

    def catch_up(self) -> None:
        """Queues the steps that the history has gained or changed, and those that may have gained notes."""
        timeline = self._history.timeline
        frontier = [each.entry.id for each in timeline.frontier()]
        self.queue([*timeline.changed_since(self._version), *self._last_frontier, *frontier])
        self._version, self._last_frontier = timeline.version, frontier

    def read(self, until: str | None = None) -> Iterator[tuple[Step, list[Finding]]]:
        """Yields each queued step, with those of its findings that no step has yielded before.

        While a run moves, `until` is its newest whole checkpoint, and no step is taken for a dead end.
        """
        timeline = self._history.timeline
        while self._unread and (until is None or self._unread[0] <= until):
            checkpoint_id = heapq.heappop(self._unread)
            self._queued.remove(checkpoint_id)
            step = self._history.step(timeline.outlines[checkpoint_id])
            found = self._evaluate(step, dead_end=until is None and not timeline.is_continued(checkpoint_id))
            new = [each for each in found if each.key not in self._reported]
            self._reported.update(each.key for each in new)
            yield step, new

    def read_all(self) -> Iterator[tuple[Step, list[Finding]]]:
        """Is `read` for a thread that stands still, and tells its progress."""
        return counted("Reading steps", self.read(), self.backlog)

    def on(self, line: Line) -> tuple[Finding, ...]:
        """Returns the findings of one branch so far, oldest first."""
        if not self._found:
            return ()
        if self._listed is None or self._listed[0] is not line:
            self._listed = line, _once(each for outline in line for each in self._found.get(outline.entry.id, ()))
        return self._listed[1]

    def _evaluate(self, step: Step, *, dead_end: bool) -> tuple[Finding, ...]:
        """Returns what is first found at this step of its branch."""
        parent_id = step.entry.parent_id or ""
        if step.entry.kind == "loop" and parent_id in self._found:
            self._keep(parent_id, tuple(each for each in self._found[parent_id] if _lasts(each)))
        if step.entry.kind == "input" and parent_id not in self._trails:
            self._recall(parent_id)
        runs = list(self._subgraph_runs(step))
        callers = {run.task.node for run in runs}
        trail = self._trails[step.id] = extend(self._trails.get(parent_id), step, callers)
        known = self._known.get(parent_id, frozenset())
        is_first = self._history.timeline.outlines[step.id].attributable
        scene = Scene(step, trail, self._outer_trails(step), runs, known, is_first, self._memories)
        rules = self._rules if dead_end else self._rules_on_the_way
        raised = [rule.signed(finding) for rule in rules for finding in rule.check(scene)]
        found = _once(each for each in raised if each.key not in known and not self._is_silenced(each, callers))
        self._known[step.id] = known | {each.key for each in found if _lasts(each)} if found else known
        self._keep(step.id, found)
        return found

    def _recall(self, checkpoint_id: str) -> None:
        """Reads where the run before left off, which a scan of only the last steps has not seen."""
        if outline := self._history.timeline.outlines.get(checkpoint_id):
            self._trails[checkpoint_id] = extend(None, self._history.step(outline), ())

    def _outer_trails(self, step: Step) -> list[Trail]:
        timeline, trails = self._history.timeline, []
        outline: StepOutline | None = timeline.outlines[step.id]
        while outline and (outline := timeline.enclosing(outline)):
            trails.append(self._trails.get(outline.entry.id))
        return [*filter(None, trails)]

    def _subgraph_runs(self, step: Step) -> Iterator[SubgraphRun]:
        """Yields the calls of subgraphs that the tasks of a step made themselves."""
        inner = self._history.timeline.within(step.entry.parent_id) if step.tasks and step.entry.parent_id else []
        if not inner:
            return
        direct = [each for each in inner if each.entry.namespace and each.entry.anchor_id == step.entry.parent_id]
        first_ids = {each.entry.ns: each.entry.id for each in reversed(direct)}
        by_id, by_node = {task.id: task for task in step.tasks}, {task.node: task for task in step.tasks}
        for ns, last in {each.entry.ns: each for each in direct}.items():
            # A subgraph that keeps its state between calls has no task's id in its namespace.
            task_id = task_id_in(ns)
            if task := by_id.get(task_id) if task_id else by_node.get(last.entry.namespace[-1]):
                yield SubgraphRun(task, first_ids[ns], self._history.step(last), self._trails.get(last.entry.id))

    def _is_silenced(self, finding: Finding, callers: Collection[str]) -> bool:
        """What is silenced inside a subgraph stays so when the node that called it hands up the result."""
        if is_ignored(self._ignore, finding.code, finding.namespace, (finding.node or "", *finding.cycle)):
            self._silenced.add(finding.key)
            return True
        return finding.key in self._silenced and finding.node in callers

    def _keep(self, checkpoint_id: str, found: tuple[Finding, ...]) -> None:
        if found != self._found.pop(checkpoint_id, ()):
            self._listed = None
        if found:
            self._found[checkpoint_id] = found


def _lasts(finding: Finding) -> bool:
    return not RULES[finding.code].at_dead_ends


def _once(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    first: dict[Key, Finding] = {}
    for finding in findings:
        first.setdefault(finding.key, finding)
    return tuple(first.values())
