"""The commands that take a database take a server's URL too."""

import pytest

from backedge.model.values import to_json
from support.databases import history_of, steps_of
from support.graphs import GRAPHS
from support.server import attached, server_url  # noqa: F401


def shown(step):
    tasks = [(task.node, task.writes, task.interrupts, task.answers) for task in step.tasks]
    return step.id, step.entry.namespace, step.nodes, step.next, to_json(step.values), tasks, step.edges, step.caveats


@pytest.mark.parametrize("name", ["sends", "chat", "nested", "asks_within"])
def test_an_export_shows_what_the_server_showed(server_url, name, cli, tmp_path):  # noqa: F811
    with attached(server_url, name) as rig:
        rig.start(GRAPHS[name][1])
    thread_id, out = rig.history.thread_id, tmp_path / "out.db"
    assert thread_id in cli("threads", server_url, "--id", thread_id).stdout
    assert "not for resuming" in cli("export", thread_id, out, "--db", server_url).stderr
    assert [*map(shown, steps_of(out, thread_id))] == [*map(shown, steps_of(server_url, thread_id))]
    with history_of(out, thread_id) as here, history_of(server_url, thread_id) as there:
        assert here.topology == there.topology
        assert here.waiting(here.timeline.head) == there.waiting(there.timeline.head)


def test_what_needs_a_database_refuses_a_url(cli):
    assert "TTL" in cli("prune", "--older-than=1d", "--db", "http://127.0.0.1", status=2).stderr
    assert "attach" in cli("trace", "example:rag", "--db", "http://127.0.0.1", status=2).stderr
