"""Times the layout of large and dense graphs. `python benchmarks/layout.py` prints the rows alone."""

import time
from random import Random
from statistics import median

from backedge.layout import GraphMarks
from backedge.layout.arrange import Focus, fit
from backedge.layout.canvas import Canvas
from backedge.model import END, START, Edge, Topology

NODES = 200
ROOM = (59, 31)
"""The graph panel of a 140×40 terminal."""
LIMIT = 0.5


def graphs():
    names = [f"node_{index}" for index in range(NODES)]
    chain = list(zip([START, *names], [*names, END], strict=True))
    random = Random(0)

    def near(index):
        return names[min(max(index + random.randint(-6, 6), 0), NODES - 1)]

    shapes = {
        "a chain with an exit from every node": [*chain, *((name, END) for name in names)],
        "a chain with short jumps and loops": [*chain, *((name, near(index)) for index, name in enumerate(names))],
        "a fan": [link for name in names for link in ((START, name), (name, END))],
        "a tree": [(START, names[0]), *((names[(index - 1) // 3], names[index]) for index in range(1, NODES))],
        "random edges": [*chain, *((random.choice(names), random.choice(names)) for _ in range(NODES))],
        "every node reaching every other": [(a, b) for a in [START, *names] for b in names if a != b],
    }
    for shape, links in shapes.items():
        edges = tuple(Edge(*link, conditional=True, label="route") for link in dict.fromkeys(links))
        yield shape, ((START, *names, END), edges)


def first_screen(nodes, edges):
    """The CPU seconds to lay a graph out, with a node selected, and to paint one screen of it."""
    began = time.process_time()
    canvas = Canvas(fit(Topology(nodes, edges), *ROOM, Focus(selected=(nodes[NODES // 2],))))
    for y in range(ROOM[1]):
        canvas.row(y, 0, ROOM[0], GraphMarks())
    return time.process_time() - began


def measure(times=5):
    """Yields what was measured, and its median seconds."""
    for shape, graph in graphs():
        yield f"Lay out {NODES} nodes: {shape}", median(first_screen(*graph) for _ in range(times))


if __name__ == "__main__":
    for work, seconds in measure():
        print(f"{work:<60}{seconds * 1000:>6.0f} ms  {'met' if seconds <= LIMIT else 'missed'}")
