"""Which servers are sent which keys from the environment."""

from contextlib import closing
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from backedge.errors import BackedgeError
from backedge.sources.server.connection import Connection
from backedge.sources.server.keys import key_for
from support.cli import refusal
from support.loopback import LoopbackServer
from support.server import KEYS

KEY = "account-key-of-the-tests"
DEPLOYMENT = "https://agent-1a2b.us.langgraph.app"


@pytest.fixture(params=["LANGSMITH_API_KEY", "LANGCHAIN_API_KEY"])
def variable(request, monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(request.param, KEY)
    return request.param


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [
        (DEPLOYMENT, True),
        ("https://API.smith.LangChain.com/path", True),
        ("http://agent-1a2b.us.langgraph.app", False),
        ("https://notlanggraph.app", False),
        ("https://us.langgraph.app.example.com", False),
        ("https://us.langgraph.app@example.com", False),
        ("https://example.com/us.langgraph.app", False),
        ("https://127.0.0.1", False),
    ],
)
def test_an_account_key_is_for_langchains_hosts_alone(variable, url, is_sent):
    assert key_for(httpx.URL(url), {variable: f'"{KEY}"'}) == (KEY if is_sent else None)
    assert key_for(httpx.URL(url), {variable: KEY, "LANGGRAPH_API_KEY": "given"}) == "given"


def test_another_server_gets_no_account_key_and_its_refusal_says_how_to_give_one(variable):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.requests.append(str(self.headers))
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(401)

    with LoopbackServer(Refusing) as server:
        message = refusal("threads", f"http://127.0.0.1:{server.server_port}")
    assert [KEY in headers for headers in server.requests] == [False]
    assert "Set LANGGRAPH_API_KEY" in message
    assert "only to LangChain's own hosts" in message


@pytest.mark.parametrize("elsewhere", ["https://example.com/x", DEPLOYMENT.replace("https", "http")])
def test_a_key_does_not_follow_a_redirect_or_a_reconnection(variable, monkeypatch, elsewhere):
    heard = []

    def redirect(request):
        heard.append((str(request.url), request.headers["x-api-key"]))
        return httpx.Response(307, headers={"location": elsewhere})

    monkeypatch.setattr(httpx, "HTTPTransport", lambda: httpx.MockTransport(redirect))
    with closing(Connection(DEPLOYMENT)) as connection:
        with pytest.raises(BackedgeError):
            connection.write(lambda client: client.threads.search()[0])
        with pytest.raises(BackedgeError, match="another address"):
            connection.write(lambda client: client.http.get(elsewhere))
    assert heard == [(f"{DEPLOYMENT}/threads/search", KEY)]
