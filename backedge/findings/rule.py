"""A rule: its code, its entry in the manual, its fix, and the function that applies it."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from typing import Literal

from backedge.findings.scene import Scene
from backedge.model import Finding

Check = Callable[[Scene], Iterable[Finding]]


class Topic(Enum):
    """A heading of the findings page."""

    STATE = "State and routes"
    AGENTS = "Models and tools"
    INTERRUPTS = "Interrupts and subgraphs"
    RUNS = "Runs and streams"
    FAILURES = "Failures explained"


@dataclass(frozen=True)
class Rule:
    """Decorates a check, and takes its place. Its texts are Markdown, but for `fix`."""

    code: str
    topic: Topic
    _: KW_ONLY
    what: str
    fix: str
    """The advice of each finding that has none of its own."""
    not_reported: str = ""
    """The nearest patterns that are legitimate."""
    limits: str = ""
    unwatched: Literal["whole", "part", "none"] = "none"
    """How much of it works on another program's database, with neither the code nor the probe's notes."""
    at_dead_ends: bool = False
    """Its findings hold only for a checkpoint from which no step followed."""
    check: Check = field(default=lambda _: (), repr=False)

    def __call__(self, check: Check) -> "Rule":
        return replace(self, check=check)

    def signed(self, finding: Finding) -> Finding:
        """Gives a finding of this rule its code and its fix."""
        return replace(finding, code=self.code, fix=finding.fix or self.fix)
