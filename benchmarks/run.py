"""Measures each target beside its baseline, and prints the table. `make bench ARGS="frame scrub"` runs some rows."""

import os
import platform
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import chat
import cost
import data
import keys
import layout
import many
import probe
import replay
import sweep
from child import memory
from foreign import RIVAL, foreign
from measuring import (
    BACKEDGE,
    HERE,
    LEFT,
    RIGHT,
    SIZE,
    at_most,
    child,
    faster,
    in_turn,
    megabytes,
    p95,
    press,
    seconds,
    timed,
    whole_process,
)

from backedge.history.thread import History
from backedge.model import ThreadQuery
from backedge.model.conventions import time_of
from backedge.sources.address import open_database
from backedge.sources.database import default_order
from support.postgres import Cluster, find_binaries
from support.terminal import Terminal


def frame():
    def ours():
        began = time.perf_counter()
        with Terminal(size=SIZE) as terminal:
            terminal.expect("factory reset procedure")
            return time.perf_counter() - began

    yield at_most(
        "First usable frame",
        *in_turn(ours, lambda: whole_process(sys.executable, "-c", "import langgraph.graph"), 7),
        0.8,
    )


def opening():
    db = data.long_thread(10_000)
    our_time, our_memory = map(median, zip(*(child("open_thread", db) for _ in range(3)), strict=True))
    their_time, their_memory = child("get_state_history", db)
    yield faster("Open 10,000 steps, to the newest diff", our_time, their_time, 20)
    yield at_most("The same, peak memory", our_memory, their_memory, 0.1, megabytes)


def history():
    db = data.long_thread(5_000)
    ours, theirs = in_turn(
        lambda: whole_process(*BACKEDGE, "history", "t", "--db", db, "--last", 20),
        lambda: whole_process(sys.executable, HERE / "child.py", "get_state_history", db),
        7,
    )
    yield faster("`history --last 20` on 5,000 steps", ours, theirs, 10)


def threads():
    db = data.hundred_threads()
    ours, theirs = in_turn(
        lambda: whole_process(*BACKEDGE, "threads", db), lambda: whole_process(RIVAL, "threads", "--db", db), 5
    )
    yield faster("`threads` on 5,000 checkpoints", ours, theirs, 10)


def pages():
    def first_page(db):
        def work():
            with closing(open_database(str(db))) as source:
                assert len(source.threads(ThreadQuery(order=default_order(source))).threads) == ThreadQuery().limit

        return lambda: timed(work)

    counts = (100_000, 1_000)
    yield at_most(
        "First page of 100,000 threads, SQLite", *in_turn(*(first_page(data.many_threads(n)) for n in counts), 9), 3
    )
    cluster = Cluster(find_binaries())
    try:
        cluster.start()
        urls = [data.many_postgres_threads(cluster.new_database(), count) for count in counts]
        yield at_most("The same, Postgres", *in_turn(*map(first_page, urls), 9), 3)
    finally:
        cluster.remove()


def scrub():
    def opened(steps):
        terminal = Terminal("open", str(data.long_thread(steps)), "--thread", "t", size=SIZE)
        terminal.expect(f"step {steps:,} of")
        return terminal

    with opened(10) as terminal:
        moves = [*((LEFT, n) for n in range(9, -1, -1)), *((RIGHT, n) for n in range(1, 11))] * 15
        short = [press(terminal, key, f"step {step:,} of") for key, step in moves]
    with opened(10_000) as terminal:
        long = [press(terminal, LEFT, f"step {step:,} of") for step in range(9_999, 9_699, -1)]
        early = memory(terminal.process.pid, "VmRSS")
        for step in range(9_680, -1, -20):  # As when the key is held down.
            press(terminal, LEFT * 20, f"step {step:,} of")
        late = memory(terminal.process.pid, "VmRSS")
    yield at_most("Key to frame, scrubbing 10,000 steps, p95", p95(long), p95(short), 2)
    yield at_most("Memory after scrubbing them all", late, early, 1.5, megabytes)


def running():
    db = str(Path(os.environ["BACKEDGE_HOME"], "running.db"))

    def ours():
        """From the first checkpoint to the frame that says the run has finished."""
        thread_id, target = str(time.time()), f"{HERE}/graphs.py:trivial"
        options = ["--input", '{"left": 1000}', "--pace", "0", "--db", db, "--thread", thread_id]
        with Terminal("run", target, *options, size=SIZE) as terminal:
            terminal.expect("finished")
            ended = time.time()
        with closing(open_database(db)) as source:
            line = History.open(source, thread_id).line
        assert len(line) == 1_002
        return ended - time_of(line[0].entry.id).timestamp()

    yield at_most(
        "1,000 trivial steps with the screen attached", *in_turn(ours, lambda: child("bare_astream", db)[0], 5), 1.5
    )


def loads():
    """A key that changes the tab, pressed over and over from the start of a run until it has ended."""

    def latencies(name, left):
        with Terminal(
            "run", f"{HERE}/graphs.py:{name}", "--input", f'{{"left": {left}}}', "--pace", "0", size=SIZE
        ) as terminal:
            terminal.expect("step ")
            found = []
            while len(found) < 40 or "✓ finished" not in terminal.plain_output:
                found += [
                    press(terminal, "2", "[2 State]"),
                    press(terminal, "3", "[3 "),
                    press(terminal, "1", "[1 Diff]"),
                ]
        return found

    baseline = p95(latencies("trivial", 10))
    for work, name, left in [
        ("1,000 parallel `Send` tasks", "fan_out", 0),
        ("200 nodes", "many_nodes", 0),
        ("2,000 messages", "long_chat", 20),
        ("a 10 MB value", "huge_value", 5),
        ("a flood of stdout", "flood", 0),
    ]:
        found = latencies(name, left)
        ratio = f"{p95(found) / baseline:.2f}×"
        yield (
            f"Key to frame with {work}, p95",
            seconds(p95(found)),
            seconds(baseline),
            ratio,
            "",
            f"worst {seconds(max(found))}",
        )


def tree():
    """Scrubbing, with the conversation's cursor following."""

    def latencies(calls):
        thread_id, steps = f"calls-{calls}", calls // 20
        whole_process(
            *BACKEDGE, "trace", f"{HERE}/graphs.py:calling", "--input", f'{{"left": {steps}}}', "--thread", thread_id
        )
        with Terminal("open", "--thread", thread_id, size=SIZE) as terminal:
            terminal.expect("History")
            press(terminal, "u", f"step {steps:,} call 0")
            moves = [
                *((LEFT, n) for n in range(steps - 1, steps - 5, -1)),
                *((RIGHT, n) for n in range(steps - 3, steps + 1)),
            ]
            return [press(terminal, key, f"step {step:,} of") for key, step in moves * 10]

    yield at_most("Key to frame in a conversation of 10,000 calls, p95", p95(latencies(10_000)), p95(latencies(100)), 2)


def watching():
    yield from probe.rows()


def costs():
    yield from cost.rows()


def replaying():
    yield from replay.rows()


def replay_growth():
    yield from replay.growth()


def layouts():
    for work, taken in layout.measure(times=3):
        verdict = "met" if taken <= layout.LIMIT else "missed"
        yield work, seconds(taken), "", "", f"≤ {seconds(layout.LIMIT)}", verdict


_READING = (frame, opening, history, threads, foreign, pages, many.reports, scrub, keys.agent_keys)
_RUNNING = (running, loads, tree, watching, costs, replaying, replay_growth)
BENCHMARKS = {each.__name__: each for each in (*sweep.BENCHMARKS, *_READING, *_RUNNING, layouts, *chat.BENCHMARKS)}


def main():
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. There are: {' '.join(BENCHMARKS)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | Backedge | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["BACKEDGE_HOME"] = home
        for name in sys.argv[1:] or BENCHMARKS:
            began = time.perf_counter()
            for row in BENCHMARKS[name]():
                print(f"| {' | '.join(row)} |", flush=True)
            print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
