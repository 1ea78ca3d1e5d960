"""Graphs to draw, written in a short notation."""

from backedge.model.topology import END, START, Edge, Topology

_ENDS = {"START": START, "END": END}


def graph(spec, isolated=(), **subgraphs):
    """`a>b` is an edge, `a?b,c` two conditional edges, and `a~b` an observed one."""
    edges = []
    for word in spec.split():
        sign = next(sign for sign in ">?~" if sign in word)
        source, targets = word.split(sign)
        for target in targets.split(","):
            edges.append(Edge(_ENDS.get(source, source), _ENDS.get(target, target), sign != ">", sign == "~"))
    nodes = dict.fromkeys([*(node for edge in edges for node in edge.link), *isolated])
    return Topology(tuple(nodes), tuple(edges), subgraphs)


RAG = graph(
    "START>retrieve retrieve>grade grade?review,rewrite,abstain rewrite?retrieve,abstain "
    "review?generate,veto,retrieve generate>END abstain>END veto>END"
)
RAG_UNREVIEWED = graph(
    "START>retrieve retrieve>grade grade?generate,rewrite,abstain rewrite?retrieve,abstain generate>END abstain>END"
)
NESTED = graph("START>plan plan>team team?plan,END", team=graph("START>writer writer>editor editor?writer,END"))
