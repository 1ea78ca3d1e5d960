"""`backedge attach`: bad input, credentials, and the screen."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from backedge.cli import backedge
from backedge.model.thread import new_thread_id
from backedge.service.opening import attach_session
from support.postgres import free_port
from support.server import KEYS, attached

KEY, PASSWORD = "key-of-the-tests", "password-of-the-tests"


def refusal(*args):
    result = CliRunner().invoke(backedge, args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert KEY not in result.stderr
    assert PASSWORD not in result.stderr
    return result.stderr


@contextmanager
def impostor(status, body=None):
    """Not an Agent Server. With no body, it quotes the key that it was sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.headers)
            self.rfile.read(int(self.headers["content-length"]))
            data = (
                body or f'{{"detail": "bad key {self.headers["x-api-key"] or self.headers["authorization"][7:]}"}}'
            ).encode()
            self.send_response(status)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://ann:{PASSWORD}@127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.mark.parametrize(
    "url", ["threads.db", "http://", "http://127.0.0.1:port", f"http://ann:1/{PASSWORD}@127.0.0.1", "ftp://127.0.0.1"]
)
def test_not_a_url(url):
    assert "not the URL of an Agent Server" in refusal("attach", url)


@pytest.mark.parametrize("command", ["attach", "threads"])
def test_nothing_listens(command):
    port = free_port()
    assert f"Cannot connect to http://127.0.0.1:{port}" in refusal(command, f"http://ann:{PASSWORD}@127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (403, None, "Set LANGGRAPH_API_KEY"),
        (500, None, "bad key ***"),
        (503, None, "not available"),
        (404, "<html>", "does not answer as an Agent Server"),
        (200, "<html>", "does not answer as an Agent Server"),
        (200, '[{"other": 1}]', "does not answer as an Agent Server"),
    ],
)
def test_the_key_is_sent_and_never_shown(monkeypatch, status, body, message):
    monkeypatch.setenv("LANGGRAPH_API_KEY", KEY)
    with impostor(status, body) as (url, heard):
        assert message in refusal("attach", url)
    assert heard[0]["x-api-key"] == KEY
    assert heard[0]["authorization"].startswith("Basic ")


@pytest.mark.parametrize("command", ["attach", "threads"])
def test_headers_are_sent_and_never_shown(monkeypatch, command):
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    token = KEY if command == "threads" else "replaced"
    monkeypatch.setenv("BACKEDGE_HEADERS", f"X-Tenant: acme: east\r\n\nauthorization:Bearer {token} ")
    flag = ["--header", f"Authorization: Bearer {KEY}"] if command == "attach" else []
    with impostor(500) as (url, heard):
        assert "bad key ***" in refusal(command, url, *flag)
    assert (heard[0].get_all("authorization"), heard[0]["x-tenant"]) == ([f"Bearer {KEY}"], "acme: east")


@pytest.mark.parametrize("given", [[KEY], [f"A: {KEY}\nB: 2"], [f"A: é{KEY}"], ["Authorization:", "Bearer", KEY]])
def test_a_malformed_header_is_refused_without_being_quoted(given):
    assert "header" in refusal("attach", f"http://127.0.0.1:{free_port()}", "--header", *given)


def test_bad_choices_are_refused_before_the_screen_opens(server_url):
    assert "no assistant 'nope'. Choose one with --assistant: asks, " in refusal(
        "attach", server_url, "--assistant", "nope"
    )
    assert "--assistant" in refusal("attach", server_url, "--input", "{}")
    assert "UUID" in refusal("attach", server_url, "--thread", "t")
    assert "has no thread" in refusal("attach", server_url, "--thread", new_thread_id())
    assert "has no thread" in refusal("history", "t", "--db", server_url)
    assert "does not answer as an Agent Server" in refusal("attach", f"{server_url}/wrong")


def test_a_thread_brings_its_own_assistant(server_url):
    with attached(server_url, "configured") as rig:
        made = rig.source.connection.client.assistants.create(
            "configured", {"configurable": {"colour": "blue"}}, name="a/b"
        )
    with attached(server_url, "a/b") as rig:
        rig.start({"n": 0})
        assert rig.values["log"][0] == "blue"
    session = attach_session(server_url.replace("//", f"//ann:{PASSWORD}@"), thread_id=rig.history.thread_id)
    session.close()
    assert session.program.target == f"{server_url}/a-b-{made['assistant_id'][-8:]}"
    assert PASSWORD not in repr(session.program) + session.source.label


def test_a_header_that_reaches_the_state_is_masked_and_the_mask_is_never_sent(server_url):
    token = "token-that-the-graph-copies"
    with attached(
        server_url, "configured", headers=[f"X-Token: {token}"], config={"configurable": {"colour": token}}
    ) as rig:
        rig.start({"n": 0})
        assert rig.values["log"][0] == "<masked: header>"
        assert "stands for a secret" in rig.start({"log": rig.values["log"]}).message
