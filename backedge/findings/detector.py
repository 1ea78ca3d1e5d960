"""Runs the rules over a thread's steps, and keeps what they find."""

from collections.abc import Collection, Iterable, Iterator

from backedge.findings.rules import AT_DEAD_ENDS, RULES
from backedge.findings.scene import Scene
from backedge.findings.trail import Trail, extend
from backedge.history.timeline import Line, StepOutline, Timeline
from backedge.model import Finding, Step

Key = tuple[str, ...]


class Detector:
    """Give it each step after its parent, and again whenever the step has gained writes or notes."""

    def __init__(self, ignore: Collection[str] = ()) -> None:
        self._rules = {code: rule for code, rule in RULES.items() if code not in ignore}
        self._trails: dict[str, Trail] = {}
        self._known: dict[str, frozenset[Key]] = {}
        """What has been found on the way to each checkpoint, so that a later lap does not keep it again."""
        self._found: dict[str, tuple[Finding, ...]] = {}
        self._listed: tuple[Line, tuple[Finding, ...]] | None = None

    def read(self, step: Step, *, dead_end: bool) -> tuple[Finding, ...]:
        """What is first found at this step. `dead_end` says that no step has followed from it."""
        parent_id = step.entry.parent_id or ""
        if step.entry.kind == "loop" and parent_id in self._found:
            self._keep(parent_id, tuple(each for each in self._found[parent_id] if each.code not in AT_DEAD_ENDS))
        trail = self._trails[step.id] = extend(self._trails.get(parent_id), step)
        known = self._known.get(parent_id, frozenset())
        found = _once(
            finding
            for code, rule in self._rules.items()
            if dead_end or code not in AT_DEAD_ENDS
            for finding in rule(Scene(step, trail, code))
            if finding.key not in known
        )
        self._known[step.id] = known | {each.key for each in found if each.code not in AT_DEAD_ENDS} if found else known
        self._keep(step.id, found)
        return found

    def on(self, line: Line) -> tuple[Finding, ...]:
        """The findings of one branch, oldest first."""
        if not self._found:
            return ()
        if self._listed is None or self._listed[0] is not line:
            self._listed = line, _once(each for outline in line for each in self._found.get(outline.entry.id, ()))
        return self._listed[1]

    def _keep(self, checkpoint_id: str, found: tuple[Finding, ...]) -> None:
        if found != self._found.pop(checkpoint_id, ()):
            self._listed = None
        if found:
            self._found[checkpoint_id] = found


class Report:
    """For a front end that prints as it goes: gives each finding once, as soon as it is known."""

    def __init__(self, ignore: Collection[str] = ()) -> None:
        self._detector = Detector(ignore)
        self._given: set[Key] = set()

    def after(self, step: Step, *, dead_end: bool) -> list[Finding]:
        new = [each for each in self._detector.read(step, dead_end=dead_end) if each.key not in self._given]
        self._given.update(each.key for each in new)
        return new


def frontier(timeline: Timeline) -> Iterator[StepOutline]:
    """The checkpoints that may still gain notes: the head, and the last of each subgraph that is under way there."""
    if head := timeline.head:
        yield head
        last = {each.entry.ns: each for each in timeline.within(head.entry.id)}
        yield from (each for each in last.values() if each.entry.tasks or each.flow.pending)


def left_behind(outlines: Iterable[StepOutline]) -> set[str | None]:
    """The checkpoints from which these steps followed."""
    return {each.entry.parent_id for each in outlines if each.entry.kind == "loop"}


def _once(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    first: dict[Key, Finding] = {}
    for finding in findings:
        first.setdefault(finding.key, finding)
    return tuple(first.values())
