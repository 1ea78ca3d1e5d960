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
    subject: tuple[str, ...] = ()
    """What it is about. Findings with the same code and subject are one mistake, made again."""

    @property
    def key(self) -> tuple[str, ...]:
        return (self.code, *self.subject)
