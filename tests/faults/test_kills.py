"""kill -9, at moments that a seed picks."""

import os
import random
import re
import signal
from contextlib import closing

import pytest

from support.cli import json_lines
from support.processes import Lifeline, write_graph
from support.rounds import ROUNDS
from support.terminal import Terminal

STEPS, LAST_MOMENT = 80, 60
COUNTS = """
    import threading

    if os.path.exists({path!r}):
        lifeline = open({path!r}, "w")
        print(os.getpid(), file=lifeline, flush=True)

    def count(state):
        if len(state["log"]) == {steps} - 1 and os.path.exists({path!r}):
            threading.Event().wait()  # However late the kill comes, the run is not over.
        return {{"log": [len(state["log"])]}}

    graph = chain(count).add_conditional_edges("count", lambda state: "count" if len(state["log"]) < {steps} else END)
"""


def shown_steps(terminal):
    return [int(number) for number in re.findall(r"History · step (\d+)\b", terminal.plain_output)]


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("victim", ["screen", "host"])
def test_what_was_shown_is_stored_and_the_thread_resumes(tmp_path, victim, seed):
    moment = random.Random(f"{victim} {seed}").randrange(1, LAST_MOMENT)
    with closing(Lifeline(tmp_path / "lifeline")) as lifeline:
        file = write_graph(tmp_path / "app.py", COUNTS.format(path=str(lifeline.path), steps=STEPS))
        with Terminal("run", str(file), "--input", '{"log": []}', "--thread", "t", "--pace", "0.03") as terminal:
            terminal.read_until(lambda: max(shown_steps(terminal), default=0) >= moment, f"step {moment}")
            host = int(lifeline.read())
            os.kill(host if victim == "host" else terminal.process.pid, signal.SIGKILL)
            if victim == "host":
                terminal.expect("SIGKILL")
                terminal.send("q")
            assert terminal.wait() == (0 if victim == "host" else -signal.SIGKILL)
        assert lifeline.read() == b""  # No process is left that holds it.
        lifeline.path.unlink()

    stored = {line["step"] for line in json_lines("history", "t") if line["type"] == "step"}
    assert stored >= set(shown_steps(terminal))
    assert STEPS not in stored
    assert json_lines("trace", file, "--thread", "t")[-1]["values"] == {"log": list(range(STEPS))}


@pytest.mark.parametrize("signals", [True, False])
def test_the_screen_ends_with_its_terminal(signals):
    with Terminal() as terminal:
        terminal.expect("factory reset")
        assert terminal.hang_up(signals=signals) == 128 + signal.SIGHUP
