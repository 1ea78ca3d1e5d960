"""A silent mistake."""

from dataclasses import dataclass

from backedge.model.checkpoint import Namespace


@dataclass(frozen=True)
class Finding:
    code: str
    node: str | None
    step: int
    checkpoint_id: str
    message: str
    fix: str
    evidence: tuple[str, ...] = ()
    namespace: Namespace = ()
    location: tuple[str, int] | None = None
    """The file and line of the code at fault."""
