"""The service behind `trace`, on real graphs."""

import threading
from contextlib import closing

import pytest

from backedge.model import ABSENT, Step
from backedge.model.protocol import Start
from backedge.service.tracing import trace_thread
from support.asking import session_on
from support.findings import gives, line
from support.graphs import Log


@pytest.mark.parametrize("nested", [False, True])
def test_finished_steps_are_not_held_back_by_a_slow_node(nested):
    seen = threading.Event()

    def slow(state):
        return {"log": ["seen" if seen.wait(20) else "held back"]}

    graph = line(Log, a=gives(log=["a"]), b=gives(log=["b"]), slow=slow)
    with closing(session_on(line(Log, inner=graph.compile()) if nested else graph)) as session:
        session.load(print)
        for item in trace_thread(session, session.threads.create().thread_id, Start({}), lambda _: ABSENT):
            if isinstance(item, Step) and item.nodes == ("b",):
                seen.set()
    assert item.values["log"] == ["a", "b", "seen"]
