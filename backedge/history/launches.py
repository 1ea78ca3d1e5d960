"""Says which code, and which graph, stored each checkpoint of a thread."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Final

from backedge.model import GraphInfo, Launch

LAST_GRAPH: Final = ""
"""The id of the graph that last ran on a thread."""


class Launches:
    """A thread's launches. A program may run several graphs on one thread, and a graph may have several launches."""

    def __init__(self, launches: Mapping[str, Launch]) -> None:
        """`launches` is as `Source.launches` gives it."""
        self._ids, self._launches = list(launches), list(launches.values())
        self.last = self._launches[-1] if launches else None
        newest: dict[str, Launch] = {LAST_GRAPH: self.last} if self.last else {}
        self._graph_ids: dict[str, str] = {}
        for id_ in reversed(self._ids):
            graph_id = next((key for key, each in newest.items() if each.is_same_graph(launches[id_])), id_)
            newest.setdefault(graph_id, launches[id_])
            self._graph_ids[id_] = graph_id
        self.other_graphs: dict[str, GraphInfo] = {key: each.graph for key, each in newest.items() if key != LAST_GRAPH}
        """Every graph but the last to run, by its id, as its newest launch has it."""

    def at(self, checkpoint_id: str) -> Launch | None:
        index = bisect_right(self._ids, checkpoint_id)
        return self._launches[index - 1] if index else None

    def graph_id(self, checkpoint_id: str) -> str:
        """Returns a key that is equal for the checkpoints of one graph. Those with no launch count as the last's."""
        index = bisect_right(self._ids, checkpoint_id)
        return self._graph_ids[self._ids[index - 1]] if index else LAST_GRAPH
