"""What a long chat costs to store, to run, to read and to scrub, with and without a DeltaChannel."""

import json
import os
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from measuring import BACKEDGE, HERE, LEFT, RIGHT, SIZE, at_most, child, cpu_of, in_turn, megabytes, press

from support.terminal import Terminal

GRAPHS = {"graph": "", "delta": ", DeltaChannel"}
"""The graphs in chat_graph.py, and what a row says of each."""


class Run(NamedTuple):
    db: Path
    size: int
    cpu: float
    programs_cpu: float


def _size(folder):
    return sum(path.stat().st_size for path in Path(folder).glob("*.db*") if path.name.endswith((".db", "-wal")))


def _trace(graph, messages):
    """Runs `backedge trace` on a new store."""
    home = Path(tempfile.mkdtemp(dir=os.environ["BACKEDGE_HOME"]))
    options = ["--thread", "t", "--input", json.dumps({"length": messages})]
    cpu = cpu_of(*BACKEDGE, "trace", f"{HERE}/chat_graph.py:{graph}", *options, BACKEDGE_HOME=str(home))
    return Run(home / "backedge.db", _size(home), *cpu)


traced = cache(_trace)
"""One run serves all the rows that only read its store."""


def _bare(messages):
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "bare.db")
        cpu, _ = cpu_of(sys.executable, HERE / "chat_graph.py", db, messages)
        return Run(db, _size(folder), cpu, cpu)


def _medians(runs):
    _, *figures = zip(*runs, strict=True)
    return Run(None, *map(median, figures))


def chat_run():
    turns = [(_bare(600), *(_trace(graph, 600) for graph in GRAPHS)) for _ in range(5)]
    bare, *ours = map(_medians, zip(*turns, strict=True))
    for run, words in zip(ours, GRAPHS.values(), strict=True):
        yield at_most(f"Store, 600 messages{words}", run.size, bare.size, 0.02, megabytes)
        yield at_most(f"CPU of the run, 600 messages{words}", run.programs_cpu, bare.cpu, 1.3)
        yield at_most("The same, with `trace` reading, checking and printing it", run.cpu, bare.cpu, 1.3)


def chat_growth():
    for graph, words in GRAPHS.items():
        yield at_most(f"Store, 2,000 messages{words}", traced(graph, 2000).size, traced(graph, 200).size, 12, megabytes)


def chat_export():
    def export(messages):
        with tempfile.TemporaryDirectory() as folder:
            cpu, _ = cpu_of(
                *BACKEDGE, "export", "t", f"{folder}/t.db", "--compact", "--db", traced("graph", messages).db
            )
            return cpu, _size(folder)

    yield at_most("`export --compact`, 2,000 messages", export(2000)[1], traced("graph", 2000).size, 1.5, megabytes)
    yield at_most("CPU of that export", *in_turn(lambda: export(2000)[0], lambda: export(200)[0], 5), 12)


def _reading(work, db, times):
    """The mean of several processes. One short pass would mostly slip between the machine's slow spells."""
    return mean(child("read_chat", work, db)[0] for _ in range(times))


def chat_reading():
    passes = {"history": "Whole `history`", "blame": "`blame`", "search": "Search", "scan": "Findings scan"}
    for graph, words in GRAPHS.items():
        for work, name in passes.items():
            long = partial(_reading, work, traced(graph, 2000).db, 1)
            short = partial(_reading, work, traced(graph, 200).db, 4)
            yield at_most(f"{name}, 2,000 messages{words}", *in_turn(long, short, 5), 12)


def chat_story():
    """The text that `why` is given stands in the first message alone, so the whole thread is searched."""

    def cpu(messages, *command):
        return lambda: cpu_of(*BACKEDGE, *command, "t", "--db", traced("graph", messages).db)[0]

    for command in (["show"], ["why", "Message 0"]):
        name = f"`{command[0]}`"
        yield at_most(f"{name}, 2,000 messages", *in_turn(cpu(2000, *command), cpu(200, *command), 5), 12)
        for messages in (200, 2000):
            times = in_turn(cpu(messages, *command), cpu(messages, "calls"), 5)
            yield at_most(f"{name} beside `calls`, {messages:,} messages", *times, 1)


def chat_scrub():
    def latencies(graph, messages):
        """The median from key to frame over the last ten steps, on the conversation and then on the Diff tab."""
        with Terminal("open", str(traced(graph, messages).db), "--thread", "t", size=SIZE) as terminal:
            terminal.expect(f"step {messages:,} of")
            back, forth = range(messages - 1, messages - 11, -1), range(messages - 9, messages + 1)
            moves = [*((LEFT, step) for step in back), *((RIGHT, step) for step in forth)] * 3
            for key, step in moves * 2:  # Meanwhile, the scan for findings ends.
                press(terminal, key, f"step {step:,} of")
            for key, tab in (("", "Conversation"), ("1", "Diff")):
                if key:
                    press(terminal, key, f"[{key} {tab}")
                yield tab, median(press(terminal, key, f"step {step:,} of") for key, step in moves)

    for graph, words in GRAPHS.items():
        long, short = dict(latencies(graph, 2000)), dict(latencies(graph, 20))
        for tab in long:
            yield at_most(f"Key to frame, scrubbing 2,000 messages, {tab}{words}", long[tab], short[tab], 1.5)


BENCHMARKS = (chat_run, chat_growth, chat_export, chat_reading, chat_story, chat_scrub)
