"""Steps and breakpoints as a server knows them: lists of nodes at which a run ends."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from backedge.model import GraphInfo
from backedge.model.protocol import Breakpoint, Stride
from backedge.sources.server.connection import Json


@dataclass(frozen=True)
class Stops:
    stride: Stride
    breakpoints: tuple[Breakpoint, ...]

    @property
    def problem(self) -> str | None:
        for each in self.breakpoints:
            if each.when not in ("before", "after") or len(each.subject) != 1 or each.condition or each.visit:
                return f"A server stops only before or after a node of the root graph. Remove the breakpoint `{each}`."
        return None

    @property
    def steps(self) -> bool:
        return self.stride.depth >= 0

    def fields(self, graph: GraphInfo) -> dict[str, Json]:
        """For a run. Its lists replace the graph's own, so those are repeated."""
        before, after = self._nodes("before"), self._nodes("after")
        return {
            "interrupt_before": "*" if self._everywhere else _joined(before, graph.interrupt_before),
            "interrupt_after": _joined(after, graph.interrupt_after),
        }

    def ends_run(self, ran: Collection[str], upcoming: Collection[str]) -> bool:
        return self._everywhere or bool(self.reason(ran, upcoming))

    def holds(self, ran: Collection[str], upcoming: Collection[str]) -> bool:
        return self.steps or bool(self.reason(ran, upcoming))

    def reason(self, ran: Collection[str], upcoming: Collection[str]) -> str:
        nodes = {"before": upcoming, "after": ran}
        met = [each for each in self.breakpoints if "/".join(each.subject) in nodes.get(each.when, ())]
        return "; ".join(f"breakpoint {each}" for each in met)

    @property
    def _everywhere(self) -> bool:
        return self.steps or self.stride.delay > 0

    def _nodes(self, when: str) -> list[str]:
        return [each.subject[0] for each in self.breakpoints if each.when == when]


def _joined(ours: list[str], own: Iterable[str]) -> list[str] | None:
    return sorted({*ours, *own}) if ours else None
