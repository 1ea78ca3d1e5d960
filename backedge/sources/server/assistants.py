"""A server's assistants, and what it tells of their graphs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from backedge.errors import BackedgeError
from backedge.model import END, START, Edge, GraphInfo, Link, Namespace, NodeInfo
from backedge.sources.server.api import paged
from backedge.sources.server.connection import Connection, Json, RejectedError

_SCHEMA_SECONDS = 3


@dataclass(frozen=True)
class Assistant:
    id: str
    name: str
    graph_id: str
    target: str
    """The server's address, a slash, and a name that no other assistant has."""

    @property
    def unique_name(self) -> str:
        return self.target.rpartition("/")[2]


@dataclass(frozen=True)
class Described:
    assistant: Assistant
    graph: GraphInfo
    unlinked: tuple[str, ...]
    """The nodes to which the server knows no edge."""


class ChoiceError(BackedgeError):
    def __init__(self, problem: str, choices: list[Assistant]) -> None:
        super().__init__(f"{problem} Choose one with --assistant: {', '.join(each.unique_name for each in choices)}.")
        self.problem, self.targets = problem, tuple(each.target for each in choices)


class Assistants:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._described: dict[str, Described | None] = {}
        self._schemas: dict[str, Json] = {}

    def choose(self, wanted: str | None) -> tuple[Assistant, tuple[str, ...]]:
        """Finds one by target, id, name or graph, or else the only one. Returns it with the targets of them all."""
        label, known = self._connection.label, sorted(paged(self._page), key=lambda each: each.target)
        if not known:
            raise BackedgeError(f"{label} has no assistants. Check the `graphs` in its langgraph.json.")
        exact = [each for each in known if wanted in (each.target, each.id, each.unique_name)]
        matches = exact or [each for each in known if wanted in (None, each.name, each.graph_id)]
        if not matches:
            raise ChoiceError(f"{label} has no assistant {wanted!r}.", known)
        if len(matches) > 1:
            named = f" called {wanted!r}" if wanted else ""
            raise ChoiceError(f"{label} has {len(matches)} assistants{named}.", matches)
        return matches[0], tuple(each.target for each in known)

    def describe(self, assistant_id: str) -> Described:
        read = self._connection.read
        assistant = read(lambda client: self._assistant(client.assistants.get(assistant_id)))
        drawing = read(lambda client: client.assistants.get_graph(assistant_id))
        try:
            deep = read(lambda client: client.assistants.get_graph(assistant_id, xray=True))
        except RejectedError:  # Some graphs run although they cannot be drawn in depth.
            deep = drawing
        with self._connection.explained():
            graph, unlinked = _without_invented_ends(_graph(assistant.name, drawing))
            graph = replace(graph, subgraphs=_graph(assistant.name, deep).subgraphs)
        described = self._described[assistant_id] = Described(assistant, graph, unlinked)
        self._schemas.pop(assistant_id, None)
        return described

    def schemas(self, assistant_id: str) -> dict[str, Json]:
        """Returns the JSON Schemas, or none if they are slow or fail: the JavaScript server can take 30 s to fail."""
        if assistant_id not in self._schemas:
            path = f"/assistants/{assistant_id}/schemas"
            try:
                self._schemas[assistant_id] = self._connection.read(
                    lambda client: dict(client.http.client.get(path, timeout=_SCHEMA_SECONDS).raise_for_status().json())
                )
            except BackedgeError:
                self._schemas[assistant_id] = {}
        return dict(self._schemas[assistant_id])

    def known(self, assistant_id: str | None) -> Described | None:
        """Describes an assistant, asking only once. Returns None for one that is gone."""
        if assistant_id and assistant_id not in self._described:
            try:
                self.describe(assistant_id)
            except RejectedError:
                self._described[assistant_id] = None
        return self._described.get(assistant_id or "")

    def _page(self, offset: int, limit: int) -> list[Assistant]:
        return self._connection.read(
            lambda client: list(map(self._assistant, client.assistants.search(limit=limit, offset=offset)))
        )

    def _assistant(self, row: Json) -> Assistant:
        id_, graph_id = row["assistant_id"], row["graph_id"]
        name = row.get("name") or graph_id
        # The server makes one assistant for each graph. The names of the others need not be unique.
        is_default = (row.get("metadata") or {}).get("created_by") == "system"
        unique = (graph_id if is_default else f"{name}-{id_[-8:]}").replace("/", "-")
        return Assistant(id_, name, graph_id, f"{self._connection.label}/{unique}")


def _graph(name: str, drawing: Json) -> GraphInfo:
    """A drawing is flat: it calls a subgraph's node `outer:inner`, and joins it straight to the nodes outside."""
    nodes: defaultdict[Namespace, dict[str, str]] = defaultdict(lambda: {START: ""})
    edges: defaultdict[Namespace, dict[Link, Edge]] = defaultdict(dict)
    for node in drawing["nodes"]:
        path = tuple(str(node["id"]).split(":"))
        for depth, part in enumerate(path):
            nodes[path[:depth]].setdefault(part, "")
        nodes[path[:-1]][path[-1]] = (node.get("metadata") or {}).get("__interrupt", "")
    for drawn in drawing["edges"]:
        for namespace, edge in _edges(drawn):
            edges[namespace].setdefault(edge.link, edge)

    def level(name: str, namespace: Namespace) -> GraphInfo:
        stops = nodes[namespace]
        return GraphInfo(
            name,
            {node: NodeInfo() for node in (*stops, END)},
            tuple(edges[namespace].values()),
            subgraphs={node: level(node, (*namespace, node)) for node in stops if (*namespace, node) in nodes},
            interrupt_before=tuple(node for node, when in stops.items() if "before" in when),
            interrupt_after=tuple(node for node, when in stops.items() if "after" in when),
        )

    return level(name, ())


def _edges(drawn: Json) -> Iterator[tuple[Namespace, Edge]]:
    source, target = tuple(str(drawn["source"]).split(":")), tuple(str(drawn["target"]).split(":"))
    shared = 0
    while shared < min(len(source), len(target)) - 1 and source[shared] == target[shared]:
        shared += 1
    label = str(drawn.get("data") or "")
    yield source[:shared], Edge(source[shared], target[shared], bool(drawn.get("conditional")), label=label)
    yield from ((source[:i], Edge(source[i], END)) for i in range(shared + 1, len(source)) if source[i] != END)
    yield from ((target[:i], Edge(START, target[i])) for i in range(shared + 1, len(target)) if target[i] != START)


def _without_invented_ends(graph: GraphInfo) -> tuple[GraphInfo, tuple[str, ...]]:
    """Where LangGraph cannot see a node's targets, it draws an edge to END. Nodes with no way in give that away."""
    reached = {START, END, *(edge.target for edge in graph.edges)}
    unlinked = tuple(node for node in graph.nodes if node not in reached)
    edges = tuple(edge for edge in graph.edges if not unlinked or edge.conditional or edge.target != END)
    return replace(graph, edges=edges), unlinked
