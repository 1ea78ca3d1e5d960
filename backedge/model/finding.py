"""A silent mistake, and how one is silenced."""

from collections.abc import Collection, Iterable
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
    cycle: tuple[str, ...] = ()
    """The nodes of the loop that it is about. It can be silenced at any of them."""

    @property
    def key(self) -> tuple[str, ...]:
        return (self.code, *self.subject)


def is_ignored(ignore: Collection[str], code: str, namespace: Namespace, nodes: Iterable[str]) -> bool:
    """Says whether an entry of `ignore` silences a code at one of these nodes.

    An entry is `CODE` or `CODE:NODE`. The node may be led by as many of the subgraphs around it as tell it apart.
    """
    paths = ((*namespace, node) for node in nodes)
    places = ("/".join(path[start:]) for path in paths for start in range(len(path)))
    return code in ignore or any(f"{code}:{place}" in ignore for place in places)
