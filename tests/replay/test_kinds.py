"""Each kind of program, recorded in one process and replayed in another that has no key."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from support import cli
from support.projects import python_of
from support.providers import KEY, TOKEN
from support.sandboxes import BACKEDGE, need_sandbox, without_sandbox

PROGRAM = Path(__file__).with_name("programs") / "kinds.py"


@pytest.mark.installs
@pytest.mark.parametrize("has_sandbox", [True, False])
def test_every_kind_gives_the_same_with_no_request_and_no_side_effect(server, tmp_path, monkeypatch, home, has_sandbox):
    before = need_sandbox() or [] if has_sandbox else without_sandbox()
    log, file = tmp_path / "effects", tmp_path / "recording.db"
    command = ("--", python_of("project"), PROGRAM, log)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CLOSED_PORT", str(closed.getsockname()[1]))
        recorded = cli.backedge("record", "--out", file, *command, fresh=True)
        connections, effects = server.connections, log.read_text()
        monkeypatch.delenv("OPENAI_API_KEY")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setenv("REPLAYING", "1")
        replayed = subprocess.run(
            [*before, *BACKEDGE, "replay", file, "--json", *command], capture_output=True, text=True
        )

    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert json.loads(replayed.stderr.splitlines()[-1]) == json.loads(recorded.stdout)
    assert len(json.loads(recorded.stdout)) > 45
    assert (server.connections, log.read_text()) == (connections, effects)
    results = [json.loads(line) for line in replayed.stdout.splitlines()]
    assert {(each["result"], each["live"], each["divergence"]) for each in results} == {("same", 0, None)}
    assert all(each["reused"] for each in results)
    assert sum(bool(each["masked"]) for each in results) == 2  # One has dates in a prompt, and one in its files.
    assert {(tool["name"], tool["reason"]) for each in results for tool in each["ran_again"]} == {
        ("remember", "it used the store"),
        ("delegate", "it ran a graph"),
        ("task", "it ran a graph"),
        *((name, "it read the state by itself") for name in ("read_file", "ls")),
        *((name, "it wrote to the state by itself") for name in ("write_file", "edit_file")),
    }
    for stored in (file, *home.glob("backedge.db*")):
        assert not [secret for secret in (KEY, TOKEN) if secret.encode() in stored.read_bytes()]
