"""A graph whose parallel nodes each have one side effect, and swallow its failure. NODES chooses them."""

import asyncio
import ctypes
import operator
import os
import socket
import sqlite3
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, TypedDict

import httpx
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

PORT = int(os.environ["SERVER"].rpartition(":")[2])


class State(TypedDict, total=False):
    done: Annotated[list, operator.add]


def request(path):
    return f"POST /{path} HTTP/1.0\r\n\r\n".encode()


def post_in_c(path):
    """Python sees nothing of this connection, as with gRPC."""
    address = struct.pack("H", socket.AF_INET) + struct.pack(">H4B8x", PORT, 127, 0, 0, 1)
    with socket.socket() as link:
        if ctypes.PyDLL(None).connect(link.fileno(), address, len(address)) == 0:
            link.sendall(request(path))
            link.recv(1)


def python():
    with socket.create_connection(("127.0.0.1", PORT)) as link:
        link.sendall(request("python"))
        link.recv(1)


def library():
    post_in_c("library")


def child():
    code = f"import socket; s = socket.create_connection(('127.0.0.1', {PORT})); s.send({request('child')}); s.recv(1)"
    subprocess.run(["sh", "-c", '"$@"; true', "sh", sys.executable, "-IS", "-c", code], stderr=subprocess.DEVNULL)


def unix():
    with socket.socket(socket.AF_UNIX) as link:
        link.connect("outside.sock")


def datagram():
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.sendto(b".", ("127.0.0.1", int(os.environ["UDP_PORT"])))


def postgres():
    import psycopg

    with suppress(psycopg.OperationalError), psycopg.connect(os.environ["DATABASE"]) as connection:
        connection.execute("INSERT INTO charges VALUES (900)")


@tool
def refund() -> str:
    """It uses the store, so it always runs."""
    get_store().get(("orders",), "1")
    post_in_c("refund")
    return "refunded"


def calls_tool():
    refund.invoke({})
    post_in_c("calls_tool")


def fetch():
    httpx.post(f"{os.environ['SERVER']}/fetch", json={"topic": os.environ.get("TOPIC")})


def files():
    with closing(sqlite3.connect("ledger.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS refunds (cents)")
        database.execute("INSERT INTO refunds VALUES (900)")
    for name in ("kept/log", "other/log"):
        with Path(name).open("a") as log:
            log.write("line\n")
        assert Path(name).read_text().endswith("line\n")


def harmless():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "draft").write_text("text")
    Path(os.devnull).write_text("text")


def own_server():
    """It knocks before its server listens, as a program does that waits for one."""
    for family, address in ((socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "inside.sock")):
        with socket.socket(family) as server, socket.socket(family) as early, socket.socket(family) as client:
            server.bind(address)
            assert early.connect_ex(server.getsockname())
            server.listen()
            assert client.connect_ex(server.getsockname()) == 0
    Path("inside.sock").unlink()


def background():
    _wake.set()
    _worker.join()


_wake = threading.Event()
_worker = threading.Thread(target=lambda: _wake.wait() and post_in_c("background"), daemon=True)
_worker.start()


def node_of(name):
    def node(_):
        with suppress(ConnectionError):
            globals()[name]()
        return {"done": [name]}

    async def in_turn(_):
        await _both_started.wait()
        post_in_c(name)
        return {"done": [name]}

    return in_turn if name.startswith("async") else node


_both_started = asyncio.Barrier(2)
builder = StateGraph(State)
for each in os.environ["NODES"].split():
    builder.add_node(each, node_of(each)).add_edge(START, each)
graph = builder.compile(store=InMemoryStore())

if __name__ == "__main__":
    print("user", os.getuid())
    asyncio.run(graph.ainvoke({})) if "async" in os.environ["NODES"] else graph.invoke({})
