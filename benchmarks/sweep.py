"""The CPU time of each command and of each view of the screen, on the shapes in `shapes.py` at two sizes.

A row gives the shape on which its work grows most. Every figure goes to stderr.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from itertools import pairwise
from pathlib import Path

from measuring import BACKEDGE, HERE, LEFT, RIGHT, SIZE, at_most

from support.terminal import Terminal

SHAPES = {
    "chat": (60, "messages"),
    "threads": (30, "threads"),
    "fan_out": (30, "subagents"),
    "results": (100, "kB in a result"),
}
"""The usual size of each. The other is ten times that."""

WHOLE = [
    "record --out NEW -- PROGRAM",
    "replay DB -- PROGRAM",
    "threads DB",
    "threads DB --grep brass",
    "report DB",
    "compare DB DB",
    "prune --older-than 1s --db DB",
    "show DB",
    "show DB --step 1",
    "show DB --call 2",
    "why 259 DB",
    "history last --db DB",
    "calls last --db DB",
    "blame last messages --db DB",
    "export last NEW --compact --db DB",
    "export last NEW --db DB",
]
BRIEF = ["threads DB --limit 5", "diff last BEFORE AFTER --db DB", "history last --last 3 --db DB"]

UP, HOME, END, ESCAPE = "\x1b[A", "\x1b[H", "\x1b[F", "\x1b"
VIEWS = {
    "the conversation": [LEFT, RIGHT, UP, HOME, END],
    "its subagents": ["u", LEFT, RIGHT, "u", LEFT, "j", ".", "k", END],
    "the six tabs": [key for tab in "123456" for key in (tab, LEFT, RIGHT)],
    "the graph": ["g", "g"],
    "two steps compared": [HOME, "m", END, "M"],
    "a search": ["/", "259", "\r", ESCAPE],
    "the overview": ["t", ESCAPE],
}
_PAUSE, _QUIET = 0.2, 0.004


def _program(shape, size):
    return [sys.executable, HERE / "shapes.py", shape, size]


def _output(*arguments):
    return subprocess.run([*BACKEDGE, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def _cpu(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _output(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@cache
def _recording(shape, size):
    db = Path(os.environ["BACKEDGE_HOME"], f"{shape}-{size}.db")
    _output("record", "--out", db, "--", *_program(shape, size))
    return db


@cache
def _last_ids(db):
    lines = map(json.loads, _output("history", "last", "--last", 2, "--json", "--db", db).splitlines())
    return [each["checkpoint_id"] for each in lines if each["type"] == "step"]


def _command(text, shape, size):
    """Each run starts with no index."""
    db = _recording(shape, size)
    shutil.rmtree(db.with_name("index"), ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        before, after = _last_ids(db)
        words = {"DB": [db], "NEW": [f"{folder}/new.db"], "BEFORE": [before], "AFTER": [after]}
        words["PROGRAM"] = _program(shape, size)
        return _cpu(*(each for word in text.split() for each in words.get(word, [word])))


def _name(text):
    return f"`{' '.join(word for word in text.split() if not word.isupper() and word not in ('last', '--db', '--'))}`"


def _steepest(work, figures):
    """Takes each shape's figures at its two sizes."""
    print(work, {shape: [round(each, 2) for each in pair] for shape, pair in figures.items()}, file=sys.stderr)
    shape = max(figures, key=lambda each: figures[each][1] / figures[each][0])
    (usual, large), (size, unit) = figures[shape], SHAPES[shape]
    return at_most(f"{work}, {size * 10:,} {unit}", large, usual, 10)


def commands():
    for text in WHOLE:
        sizes = {shape: (size, size * 10) for shape, (size, _) in SHAPES.items()}
        figures = {shape: [_command(text, shape, size) for size in pair] for shape, pair in sizes.items()}
        yield _steepest(_name(text), figures)


def brief_commands():
    """These take the least of five runs, since other work on the machine only adds."""
    for text in BRIEF:
        turns = [(_command(text, "chat", 600), _cpu("--version")) for _ in range(5)]
        yield at_most(f"{_name(text)}, 600 messages", *map(min, zip(*turns, strict=True)), 2)


def _pause(terminal):
    end = time.monotonic() + _PAUSE
    terminal.read_until(lambda: time.monotonic() > end, "a pause")


def _settled(terminal):
    """Waits until the screen has stopped working, and returns the CPU seconds that it has used so far."""
    clock, spent = ~terminal.process.pid << 3 | 2, -1  # Linux's id for another process's CPU clock.
    while (now := time.clock_gettime(clock)) - spent > _QUIET:
        spent = now
        _pause(terminal)
    return now


def _views(db):
    """Returns the cost of opening, and that of the slowest key in each view."""
    with Terminal(command=[*BACKEDGE, "open", db, "--thread", "last"], size=SIZE) as terminal:
        terminal.expect("History")
        costs = {"`open`": _settled(terminal)}
        for view, keys in VIEWS.items():
            clock = [_settled(terminal)]
            for key in keys:
                terminal.send(key)
                clock.append(_settled(terminal))
            costs[f"A key in {view}"] = max(after - before for before, after in pairwise(clock))
    return costs


def views():
    costs = {shape: [_views(_recording(shape, size * n)) for n in (1, 10)] for shape, (size, _) in SHAPES.items()}
    for work in costs["chat"][0]:
        yield _steepest(work, {shape: [each[work] for each in pair] for shape, pair in costs.items()})


BENCHMARKS = (commands, brief_commands, views)
