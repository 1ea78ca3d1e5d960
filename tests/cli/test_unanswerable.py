"""`record` names what a run uses that a replay cannot answer."""

import re
import subprocess

from support.awkward_server import AwkwardServer
from support.cli import backedge
from support.warm import backedge_command, python_command
from support.watching import write_program

PROGRAM = """
    import os, socket, subprocess, sys, platform, requests
    from langchain_core.tools import tool
    from langgraph.graph import START, StateGraph

    PORT = int(sys.argv[1])
    URL = f"http://127.0.0.1:{PORT}"

    @tool
    def reused() -> str:
        "Connects."
        socket.create_connection(("127.0.0.1", PORT)).close()
        return requests.put(URL, data=iter([])).reason

    @tool
    def again() -> object:
        "Connects, and leaves its node."
        socket.create_connection(("127.0.0.1", PORT)).close()  # again
        return StateGraph(dict).add_node("one", lambda _: {}).add_edge(START, "one").compile().invoke({})

    def work(state):
        for _ in range(2):
            socket.create_connection(("127.0.0.1", PORT)).close()  # tcp
        with socket.socket(socket.AF_UNIX) as link:
            link.connect_ex("absent.sock")  # unix
        subprocess.run("TOKEN=hidden true --key hidden", shell=True)  # process
        os.system("true")  # system
        requests.put(URL + "/upload", data=open(os.devnull, "rb"))  # upload
        requests.get(URL + "/vast")  # vast
        requests.get(URL), platform.processor(), reused.invoke({}), again.invoke({})

    socket.create_connection(("127.0.0.1", PORT)).close()
    graph = StateGraph(dict).add_node(work).add_edge(START, "work").compile()
    graph.invoke({}), graph.invoke({})
"""


def told(stderr, path):
    """Returns what was said of each line, by its comment."""
    lines = path.read_text().splitlines()
    said = re.findall(rf"^backedge: {re.escape(str(path))}:(\d+): A replay cannot answer (.*)", stderr, re.MULTILINE)
    assert len(said) == stderr.count("cannot answer")
    return [(lines[int(number) - 1].rpartition("# ")[2], text) for number, text in said]


def test_each_place_is_named_once_unless_a_reused_call_holds_it(tmp_path):
    path = write_program(tmp_path / "app.py", PROGRAM)
    with AwkwardServer() as server:
        port = server.server_port
        done = backedge("record", "--", *python_command(path, str(port)), fresh=True, cwd=tmp_path)
    said = told(done.stderr, path)
    assert [(line, re.split(r" in the (?:node|tool) ", text)[0]) for line, text in said] == [
        ("tcp", f"the connection to 127.0.0.1:{port}"),
        ("unix", "the connection to absent.sock"),
        ("process", "the child process true"),
        ("system", "the child process true"),
        ("upload", "the request PUT 127.0.0.1/upload (it uploads a stream or a file)"),
        ("vast", "the request GET 127.0.0.1/vast (its response is larger than 16 MB)"),
        ("again", f"the connection to 127.0.0.1:{port}"),
    ]
    assert f"Move it into a tool, whose result is reused, or give `replay` --allow-port {port} or" in said[0][1]
    assert said[-1][1].endswith("--rerun again to let it through.")


def test_a_query_is_named_while_the_command_runs_and_a_checkpointers_are_not(postgres_url, tmp_path):
    source = """
        import sys, psycopg
        from langgraph.checkpoint.postgres import PostgresSaver
        from langgraph.graph import START, StateGraph

        def chain(node):
            return StateGraph(dict).add_node("only", node).add_edge(START, "only")

        def work(state):
            chain(lambda _: {}).compile().invoke({}, durability="sync")
            connection.execute("SELECT 1")  # query

        with psycopg.connect(sys.argv[1]) as connection, PostgresSaver.from_conn_string(sys.argv[1]) as saver:
            saver.setup()
            chain(work).compile(checkpointer=saver).invoke({}, {"configurable": {"thread_id": "t"}})
        input()
    """
    path = write_program(tmp_path / "app.py", source)
    command = backedge_command("record", "--", *python_command(path, postgres_url))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        first = process.stderr.readline()
        rest = process.communicate("\n")[1]
    assert [line for line, _ in told(first, path)] == ["query"]
    assert (process.returncode, told(rest, path)) == (0, [])
