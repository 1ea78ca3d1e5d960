"""What `backedge record` costs in CPU, beside LangSmith's tracer, and whether its memory stays flat.

python benchmarks/cost.py                    every row, at full size
python benchmarks/cost.py 300 --only chats   one group of rows, with so many turns
python benchmarks/cost.py -- python app.py   the CPU rows for any other program
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from child import memory
from measuring import BACKEDGE, HERE, at_most, cpu_of, megabytes, seconds

import backedge
from backedge.model import ThreadQuery
from backedge.sources.address import open_database
from backedge.sources.base import all_threads

AIRLINE = [sys.executable, HERE / "airline.py"]
UNTRACED = {f"{prefix}_{name}": "false" for prefix in ("LANGSMITH", "LANGCHAIN") for name in ("TRACING", "TRACING_V2")}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
FLAT = 1.1


def traced(command):
    """The CPU seconds of a command under the tracer, and how many runs reached the sink."""
    with subprocess.Popen([sys.executable, HERE / "sink.py"], **PIPES) as sink:
        address = f"http://127.0.0.1:{int(sink.stdout.readline())}"
        tracing = dict.fromkeys(UNTRACED, "true") | {"LANGSMITH_ENDPOINT": address, "LANGSMITH_API_KEY": "unused"}
        spent, _ = cpu_of(*command, **tracing)
        return spent, int(sink.communicate()[0])


def recorded(command):
    """The CPU seconds of `record` with its command, those of the command alone, and how many runs were stored."""
    with tempfile.TemporaryDirectory() as home:
        return *cpu_of(*BACKEDGE, "record", "--", *command, BACKEDGE_HOME=home, **UNTRACED), stored_runs(home)


def stored_runs(home):
    """Counts the inputs to root graphs, in those threads whose last run is stored to its end."""
    with closing(open_database(str(Path(home, "backedge.db")))) as source:
        ended = [each for each in all_threads(source, ThreadQuery()) if each.status != "unfinished"]
        return sum(entry.kind == "input" and not entry.ns for each in ended for entry in source.index(each.id))


def beside_tracer(work, command, times, runs=None):
    """Each figure is a median less that of the bare program. The three ways take turns, to meet the same noise."""
    rounds = []
    for _ in range(times):
        bare, _ = cpu_of(*command, **UNTRACED)
        tracer, received = traced(command)
        in_all, in_program, stored = recorded(command)
        counts = f"the sink received {received:,} runs, and the recording holds {stored:,}"
        print(
            f"{work}: bare {seconds(bare)}, traced {seconds(tracer)}, recorded {seconds(in_all)}; {counts}",
            file=sys.stderr,
        )
        assert received == stored == runs if runs else received and stored, counts
        rounds.append((bare, tracer, in_program, in_all))
    bare, tracer, in_program, in_all = map(median, zip(*rounds, strict=True))
    if tracer <= bare:
        sys.exit(f"{work}: the tracer's cost is lost in the noise. Give the program more to do.")
    yield at_most(f"CPU added to the program, {work}", in_program - bare, tracer - bare, 0.5)
    yield at_most(f"CPU added in all, {work}", in_all - bare, tracer - bare, 1.25)


def chats(times, turns=1_300):
    return beside_tracer(f"{turns:,} short turns with tools", [*AIRLINE, "chats", turns], times, turns)


def errand(times, turns=300):
    return beside_tracer(f"one run of {turns:,} tool turns", [*AIRLINE, "errand", turns], times, 1)


def server(_times, turns=20_000):
    """Memory is read after a tenth of the requests and after all of them, once."""
    early = turns // 10
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | UNTRACED | {"BACKEDGE_HOME": home}
        with subprocess.Popen([*BACKEDGE, "record", "--", *AIRLINE, "serve"], env=environment, **PIPES) as record:
            port, program = map(int, record.stdout.readline().split())

            def memory_after(requests):
                for number in requests:
                    with closing(HTTPConnection("127.0.0.1", port)) as connection:
                        connection.request("GET", f"/customer-{number}")
                        assert connection.getresponse().read()
                return memory(program, "VmRSS"), memory(record.pid, "VmRSS")

            before, after = memory_after(range(early)), memory_after(range(early, turns))
        assert (record.returncode, stored_runs(home)) == (0, turns)
    for whose, late, baseline in zip(("A web server's", "Backedge's"), after, before, strict=True):
        yield at_most(f"{whose} memory after {turns:,} runs, beside {early:,}", late, baseline, FLAT, megabytes)


GROUPS = {each.__name__: each for each in (chats, errand, server)}


def rows(times=3):
    for group in GROUPS.values():
        yield from group(times)


def main():
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("turns", type=int, nargs="?", help="in place of each group's own number")
    parser.add_argument("--only", choices=GROUPS, action="append", help="run this group; once for each")
    parser.add_argument("--times", type=int, default=3, help="how many rounds each median of CPU is taken over")
    given, command = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    compileall.compile_dir(Path(backedge.__file__).parent, quiet=1)  # As an install does.
    if command:
        found = beside_tracer("the given command", command, given.times)
    else:
        size = [given.turns] if given.turns else []
        found = (row for name in given.only or GROUPS for row in GROUPS[name](given.times, *size))
    for row in found:
        print(" | ".join(row), flush=True)


if __name__ == "__main__":
    main()
