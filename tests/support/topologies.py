"""Graphs to draw, written in a short notation."""

from backedge.model.topology import END, START, Edge, Topology

_ENDS = {"START": START, "END": END}


def graph(spec, isolated=(), **subgraphs):
    """`a>b` is an edge, `a?b,c` two conditional edges, `a?b:yes` one with a label, and `a~b` an observed one."""
    edges = []
    for word in spec.split():
        sign = next(sign for sign in ">?~" if sign in word)
        source, targets = word.split(sign)
        for target, _, label in (each.partition(":") for each in targets.split(",")):
            edges.append(Edge(_ENDS.get(source, source), _ENDS.get(target, target), sign != ">", sign == "~", label))
    nodes = dict.fromkeys([*(node for edge in edges for node in edge.link), *isolated])
    return Topology(tuple(nodes), tuple(edges), subgraphs)


RAG = graph(
    "START>retrieve retrieve>grade grade?rewrite:weak,review:grounded,abstain:give-up "
    "rewrite?retrieve:retry,abstain:stuck review?retrieve:edit,veto:veto,generate:approve "
    "veto>END generate>END abstain>END"
)
RAG_UNREVIEWED = graph(
    "START>retrieve retrieve>grade grade?generate,rewrite,abstain rewrite?retrieve,abstain generate>END abstain>END"
)
NESTED = graph("START>plan plan>team team?plan,END", team=graph("START>writer writer>editor editor?writer,END"))
TOOL_LOOP = graph("START>model model?tools,END tools>model")


def fan(count, then="END"):
    """START chooses one of many nodes, and each leads on to the same one."""
    names = [f"choice-{index}" for index in range(count)]
    return graph(f"START?{','.join(names)} " + " ".join(f"{name}>{then}" for name in names))


def swarm(count):
    """Agents that can all reach each other."""
    names = [f"agent{index}" for index in range(count)]
    return graph(" ".join(f"{a}?{','.join(b for b in names if b != a)}" for a in ["START", *names]))
