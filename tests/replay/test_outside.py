"""The calls that a command makes outside any node."""

import sys

import pytest

from support import cli
from support.providers import TOKEN
from support.watching import write_program

APP = """
    import asyncio, json, os, urllib.request, aiohttp, httpx, requests
    from langchain_openai import OpenAIEmbeddings

    URL = os.environ["SERVER"]
    vector = OpenAIEmbeddings(check_embedding_ctx_length=False).embed_query("the manual")

    from langgraph.graph import START, StateGraph

    async def fetch():
        async with aiohttp.ClientSession() as session, session.get(URL) as response:
            return await response.json()

    httpx.post(URL + "/oauth")
    numbers = [requests.get(URL).json(), len(urllib.request.urlopen(URL).read()), asyncio.run(fetch())]
    graph = StateGraph(dict).add_node("keep", lambda state: state).add_edge(START, "keep").compile()
    graph.invoke({"all": [vector, numbers]})
    print("afterwards", httpx.post(URL + "/report").json())
"""

SERVED = """
    import json, threading, httpx
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from langgraph.graph import START, StateGraph

    graph = StateGraph(dict).add_node("keep", lambda state: state).add_edge(START, "keep").compile()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            graph.invoke({"path": self.path})
            self.send_response(204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    httpx.post(f"http://127.0.0.1:{server.server_port}/first")
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(verb, *options, status=0):
    return cli.backedge(verb, *options, "--", sys.executable, "app.py", status=status, fresh=True)


def test_calls_before_and_after_a_run_are_answered(server, tmp_path):
    path = write_program(tmp_path / "app.py", APP)
    run("record", "--out", "run.db")
    assert (len(cli.json_lines("threads")), TOKEN.encode() in (tmp_path / "run.db").read_bytes()) == (1, False)
    assert run("replay", "run.db").stdout == "afterwards {'number': 6}\n1 thread: 1 same · 0 calls reused\n"
    assert len(server.requests) == 6

    path.write_text(path.read_text().replace("the manual", "the guide"))
    assert "+ the guide" in run("replay", "run.db", status=2).stderr
    assert len(server.requests) == 6
    run("replay", "run.db", "--live", status=1)
    assert server.requests[6]["input"] in ("the guide", ["the guide"])


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_the_commands_own_server_is_really_called(tmp_path, options):
    write_program(tmp_path / "app.py", SERVED)
    run("record", "--out", "run.db")
    assert run("replay", "run.db", *options).stdout.startswith("1 thread: 1 same")
