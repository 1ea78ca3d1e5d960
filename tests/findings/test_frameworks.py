"""Replays, findings and run trees of a supervisor, a swarm, a deep agent and middleware, each on a model server."""

import json
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import pytest

from backedge.history.thread import History
from backedge.model.thread import ThreadQuery
from backedge.sources.address import open_database
from support import cli
from support.findings import codes, stored_findings
from support.openai_server import Calls, OpenAIServer
from support.projects import project_python  # noqa: F401


def delegate(*jobs):
    return Calls(*(("task", {"description": job, "subagent_type": "helper"}) for job in jobs))


def edit(path, word):
    return [
        Calls(("read_file", {"file_path": path})),
        Calls(("edit_file", {"file_path": path, "old_string": word, "new_string": word.upper()})),
    ]


def write(path, content):
    return Calls(("write_file", {"file_path": path, "content": content}))


def reply(request):
    """Goes through the script that the system prompt names, by what has happened since the person spoke."""
    messages = request["messages"]
    if not request.get("tools"):
        return "They asked for facts."
    prompt = messages[0]["content"]
    script = (prompt if isinstance(prompt, str) else prompt[0]["text"]).split()[0]
    turn = list(takewhile(lambda each: each["role"] != "user", reversed(messages)))
    job = str(messages[-len(turn) - 1]["content"])
    replies = [each for each in turn if each["role"] == "assistant"]
    last = replies[0].get("tool_calls") if replies else None
    if script == "worker":
        return "Done." if last and last[0]["function"]["name"] == "look_up" else Calls(("look_up", {"topic": "tides"}))
    if script == "supervisor":
        answered = sum(each["content"] == "Done." or "Done." in str(each["content"]) for each in replies)
        return Calls(("transfer_to_first" if answered < 3 else "transfer_to_second", {})) if answered < 4 else "Done."
    steps = {
        "to-second": [Calls(("transfer_to_second", {})), Calls(("look_up", {"topic": "tides"}))],
        "to-first": [Calls(("transfer_to_first", {})), Calls(("look_up", {"topic": "moons"}))],
        "deep": [write("/a.txt", "red cat"), delegate("one", "two"), *edit("/a.txt", "red")],
        "deep-helper": [write(f"/{job}.txt", job), Calls(("ls", {"path": "/"}))],
        "racing": [write("/a.txt", "red cat"), delegate("red", "cat")],
        "racing-helper": edit("/a.txt", job),
    }[script]
    return steps[len(replies)] if len(replies) < len(steps) else "Done."


@pytest.mark.installs
def test_they_replay_and_only_the_real_mistake_is_found_and_every_request_is_in_a_tree(project_python, tmp_path):  # noqa: F811
    with OpenAIServer(reply) as server:
        program = Path(__file__).with_name("frameworks.py")
        cli.backedge("record", "--out", tmp_path / "db", "--", project_python, program, server.url, fresh=True)
        requests = len(server.requests)
        replayed = cli.backedge("replay", tmp_path / "db", "--", project_python, program, server.url, fresh=True).stdout
    assert "11 threads: 11 same" in replayed
    assert len(server.requests) == requests
    with closing(open_database(str(tmp_path / "db"))) as source:
        threads = source.threads(ThreadQuery()).threads
        found = {each.program_thread_id: codes(stored_findings(History.open(source, each.id))) for each in threads}
    assert len(found) == 11
    assert {name: each for name, each in found.items() if each} == {"deep-racing": ["lost-update"]}

    db = ("--db", tmp_path / "db")
    calls = [call for each in threads for call in cli.json_lines("calls", each.id, *db) if call["kind"] == "model"]
    recorded = (json.dumps(call["request"]["tools"], sort_keys=True) for call in calls)
    assert sorted(recorded) == sorted(json.dumps(each.get("tools", []), sort_keys=True) for each in server.requests)
    trees = {each.program_thread_id: cli.backedge("calls", each.id, *db).stdout for each in threads}
    for name, agents in {
        "deep": ["helper · one", "helper · two"],
        "supervisor": ["first", "second"],
        "swarm": ["first", "second"],
    }.items():
        assert all(f"├ {agent}" in trees[name] or f"└ {agent}" in trees[name] for agent in agents), trees[name]
    assert "transfer_to_second → go to second" in trees["swarm"]
