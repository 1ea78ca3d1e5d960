"""Ways to measure, and to word a row of the table."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

HERE = Path(__file__).parent
BACKEDGE = [sys.executable, "-m", "backedge"]
SIZE = (140, 40)
LEFT, RIGHT = "\x1b[D", "\x1b[C"


def cpu_of(*command, **environment):
    """The CPU seconds of a command together with the processes that it starts, and those of the latter alone."""
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, env=os.environ | environment)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # Until it is reaped, /proc still has its figures.
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    assert process.wait() == 0
    user, system, *children = (int(each) / os.sysconf("SC_CLK_TCK") for each in ticks)
    return user + system + sum(children), sum(children)


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def whole_process(*command):
    return timed(lambda: subprocess.run([*map(str, command)], check=True, capture_output=True))


def child(*arguments):
    done = subprocess.run([sys.executable, HERE / "child.py", *arguments], check=True, capture_output=True, text=True)
    return tuple(map(float, done.stdout.split()))


def in_turn(ours, baseline, times):
    """The median of each. They take turns, so that both meet the same noise."""
    return tuple(map(median, zip(*((ours(), baseline()) for _ in range(times)), strict=True)))


def seconds(value):
    return f"{value * 1000:,.1f} ms" if value < 0.1 else f"{value:,.2f} s"


def megabytes(value):
    return f"{value / 1e6:,.{1 if value < 2e7 else 0}f} MB"


def at_most(work, ours, baseline, limit, unit=seconds):
    ratio = ours / baseline
    return (
        work,
        unit(ours),
        unit(baseline),
        f"{ratio:.{3 if ratio < 0.1 else 2}f}×",
        f"≤ {limit}×",
        "met" if ratio <= limit else "missed",
    )


def faster(work, ours, baseline, times):
    ratio = baseline / ours
    return (
        work,
        seconds(ours),
        seconds(baseline),
        f"{ratio:.1f}× faster",
        f"≥ {times}×",
        "met" if ratio >= times else "missed",
    )


def press(terminal, key, text):
    """Seconds from a key to the frame that shows its result."""
    return timed(lambda: (terminal.send(key), terminal.expect(text)))


def p95(values):
    return quantiles(values, n=20)[-1]
