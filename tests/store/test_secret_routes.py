"""Secrets that only a run can recognise, thousands of them, and programs that encrypt. Every byte is searched."""

import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from backedge.store.format import open_store
from backedge.store.saver import StoreSaver
from backedge.store.transient import erase_abandoned
from support.cli import backedge, json_lines, refusal
from support.databases import config, execute
from support.planted import found, marked, said
from support.processes import write_graph
from support.warm import backedge_command, python_command
from support.watching import watching

PRELUDE = """
    import httpx
    from langchain_core.language_models import FakeListChatModel
    from langgraph.checkpoint.memory import InMemorySaver
    URL = os.environ["TEST_SERVER"]
    THREAD = {"configurable": {"thread_id": "1"}}

    def marked(route):
        return "PLANTED" + "-" + route + "-0123456789"

    def get(token):
        httpx.get(URL, headers={"Authorization": f"Bearer {token}"}, trust_env=False)
"""
ROUTES = """
    import base64
    os.environ["ALERT_WEBHOOK_URL"] = URL + "/services/T0/" + marked("webhook")
    os.environ["DATABASE_DSN"] = "host=db user=app password=" + marked("dsn")
    os.environ["BLOBS"] = "AccountName=a;AccountKey=" + marked("account") + "=="
    os.environ["SERVICE_TOKEN"] = marked("streamed")

    class Wide(State):
        api_key: str
        user: dict

    def leaks(state, runtime):
        shaped = "sk-proj-PLANTED-source-0123456789abcdefgh"
        print(os.environ["DATABASE_DSN"], os.environ["BLOBS"], "us-east-1")
        query = URL + "/?access_token=" + marked("query")
        login = {"pwd": marked("body"), "api_keys": [marked("keys")]}
        for url, body in ((os.environ["ALERT_WEBHOOK_URL"], {"text": "hi"}), (query, login)):
            print(httpx.post(url, json=body, trust_env=False).url, body)
        for chunk in FakeListChatModel(responses=["Use " + marked("streamed")]).stream("?"):
            runtime.stream_writer(chunk.content)
        user = {"name": "ann", "password": marked("plain") + "x" * 200}
        return {"api_key": marked("channel"), "user": user, "log": [f"{user['password']} costs 12500.00", shaped]}

    graph = StateGraph(Wide).add_node(leaks).add_edge(START, "leaks").compile()
    if __name__ == "__main__":
        sys.stdout = open(os.devnull, "w")
        graph.invoke({})
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a program, which has a server that refuses every request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("TEST_SERVER", f"http://127.0.0.1:{server.server_port}")
        yield lambda source: write_graph(tmp_path / "app.py", PRELUDE + source)
        server.shutdown()


def everything_read(thread_id, out):
    commands = [["history", thread_id], ["history", thread_id, "--json"], ["calls", thread_id, "--json"], ["threads"]]
    return "".join(said(*each) for each in [*commands, ["export", thread_id, out]])


def test_no_route_leads_from_a_recorded_program_to_the_store(write, home, tmp_path):
    output = said("record", "--out", tmp_path / "out.db", "--", *python_command(write(ROUTES)))
    assert "holds source code, states and prompts" in output
    output += everything_read(json_lines("threads")[0]["thread_id"], tmp_path / "again.db")
    assert found(output, home, tmp_path / "out.db", tmp_path / "again.db") == set()
    assert all(words in output for words in ("us-east-1", "costs 12500.00", "ann", "Use <masked: SERVICE_TOKEN>"))
    assert execute(home / "backedge.db", "SELECT * FROM backedge_thread_secrets") == []


def test_a_hosted_run_keeps_only_what_its_state_holds_and_shows_none_of_it(write, home, tmp_path):
    output = said("trace", write(ROUTES), "--input", "{}", "--thread", "t", "--json")
    output += everything_read("t", tmp_path / "out.db")
    assert (found(output, tmp_path / "out.db"), found(home)) == (set(), {"channel", "plain", "source"})


def test_a_recorded_step_that_holds_a_mask_is_not_run_unless_secrets_were_kept(write, home, tmp_path):
    command, kept = ["--", *python_command(app := write(ROUTES))], tmp_path / "kept.db"
    said("record", *command)
    (thread,) = json_lines("threads")
    assert "--keep-secrets" in refusal("trace", app, "--thread", thread["thread_id"], "--input", "{}")
    said("record", "--out", kept, "--keep-secrets", *command)
    assert (found(kept), found(home)) == ({"channel", "plain", "source"}, set())
    backedge(
        "trace", app, "--db", kept, "--thread", json_lines("threads", "--db", kept)[0]["thread_id"], "--input", "{}"
    )


def test_a_secret_that_is_recognised_late_is_taken_out_of_the_steps_before(write, home):
    source = """
    def fetch(state):
        print(marked("late"))
        return {"log": ["The token is " + marked("late"), "padding " * 99 + marked("late")]}
    def use(state):
        input()
        get(marked("late"))
    chain(fetch, use).compile().invoke({})
    """
    with watching(*python_command(write(source))) as watched:
        watched.until(lambda: any(("use",) in run.running for run in watched.runs))
        watched.debugger.type(b"\n")
        (run,) = watched.finish().runs
        assert watched.steps(run)[-1].values["log"][0] == "The token is <masked: authorization>"
        assert found(home) == set()


def test_a_later_command_masks_what_only_an_earlier_one_saw_to_be_secret(write, home, tmp_path):
    source = f"""
    from langgraph.checkpoint.sqlite import SqliteSaver
    def work(state):
        if not state["log"]:
            get(marked("once"))
            return {{"log": ["Signed in with " + marked("once")]}}
        return {{"log": ["Again: " + state["log"][0]]}}
    with SqliteSaver.from_conn_string({str(tmp_path / "own.db")!r}) as saver:
        chain(work).compile(saver).invoke({{}}, THREAD)
    """
    for _ in range(2):
        said("record", "--", *python_command(write(source)))
    assert ([each["checkpoints"] for each in json_lines("threads")], found(home)) == ([6], set())


def test_a_replay_is_the_same_though_it_never_learns_a_secret_that_the_recording_did(write, tmp_path):
    source = """
    from langchain_core.tools import tool
    sign_in = tool("sign_in", description="Signs in.")(lambda: get(marked("typed")) or "done")
    def work(state):
        return {"log": [sign_in.invoke({}), FakeListChatModel(responses=["ok"]).invoke(state["log"][0]).content]}
    chain(work).compile().invoke({"log": ["My token is " + marked("typed")]})
    """
    command = ["--", *python_command(write(source))]
    said("record", "--out", tmp_path / "out.db", *command)
    assert (found(tmp_path / "out.db"), "same" in said("replay", tmp_path / "out.db", *command)) == (set(), True)


def test_a_replayed_command_keeps_secrets_in_its_file_only_if_asked(write, home, tmp_path):
    source = """chain(first).compile().invoke({"log": ["password=" + "PLANTED" + "-typed-0123456789&user=1"]})"""
    command, recording = ["--", *python_command(write(source))], tmp_path / "recording.db"
    said("record", "--out", recording, *command)
    said("replay", recording, "--out", tmp_path / "masked.db", *command)
    said("replay", recording, "--out", tmp_path / "kept.db", "--keep-secrets", *command)
    assert (found(tmp_path / "kept.db"), found(tmp_path / "masked.db", home)) == ({"typed"}, set())


def test_the_stand_in_for_a_value_that_cannot_be_stored_is_no_secret(write, tmp_path):
    source = """
    import threading
    chain(lambda state: {"log": [threading.Lock()]}).compile().invoke({})
    """
    assert "Recognised no secret" in said("record", "--out", tmp_path / "out.db", "--", *python_command(write(source)))


def test_thousands_of_threads_each_have_their_own_secret(write, home, tmp_path):
    source = """
    def work(state, runtime):
        print("calling with", runtime.context["access_token"])
        return {"log": [f"failed with {runtime.context['access_token']}, unlike {state['log'][0]}"]}
    sys.stdout, graph = open(os.devnull, "w"), chain(work).compile()
    for number in range(2_000):
        graph.invoke({"log": [f"customer-{number - 1:08}"]}, context={"access_token": marked("user") + str(number)})
    graph.invoke({"log": ["customer-00000007"]}, context={"access_token": "customer-00000007"})
    graph.invoke({"log": ["customer-00000007"]}, context={"access_token": marked("last")})
    """
    output = said("record", "--", *python_command(write(source)))
    assert "2,002 finished" in output
    output += everything_read(json_lines("threads", "--limit", "1")[0]["thread_id"], tmp_path / "out.db")
    assert (found(output, home, tmp_path / "out.db"), "unlike customer-00000007" in output) == (set(), True)


def test_what_an_older_store_lists_is_masked_however_many_there_are(tmp_path):
    shutil.copy(Path(__file__).with_name("fixtures") / "store-2.db", db := tmp_path / "old.db")
    file = open_store(db)
    with file.transaction() as connection:
        listed = [(f"{marked('tenant')}{number:04}", "api_key") for number in range(3_000)]
        connection.executemany("INSERT INTO backedge_secrets VALUES (?, ?)", listed)
        values = {"channel_values": {"note": f"failed with {listed[-1][0]}"}}
        StoreSaver(file).put(config("last"), empty_checkpoint() | values, {"source": "loop", "step": 0}, {})
    file.close()
    output = said("history", "last", "--db", db, "--json") + said("export", "last", tmp_path / "out.db", "--db", db)
    assert (found(output, tmp_path / "out.db"), "Masked: api_key" in output) == (set(), True)


ENCRYPTING = """
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

    class Reversing:
        def encrypt(self, data):
            return "reversed", data[::-1]

        def decrypt(self, name, data):
            return data[::-1]

    def diagnose(state):
        return {"log": [marked("private") * 30]}

    graph = chain(diagnose).compile(InMemorySaver(serde=EncryptedSerializer(Reversing())))
    if __name__ == "__main__":
        graph.invoke({}, THREAD)
        chain(first).compile().invoke({})
        if sys.argv[1:]:
            print("ran", flush=True)
            input()
"""


def test_what_a_program_encrypts_lasts_only_as_long_as_the_command_unless_a_file_is_asked_for(write, home, tmp_path):
    output = said("record", "--out", tmp_path / "out.db", "--", *python_command(app := write(ENCRYPTING)))
    assert "`backedge open` shows" not in output
    assert ("erased when Backedge ends" in output, found(tmp_path / "out.db")) == (True, {"private"})
    assert (len(json_lines("threads")), found(home)) == (1, set())
    assert found(said("trace", f"{app}:graph", "--input", "{}")) == {"private"}
    assert (len(json_lines("threads")), found(home)) == (1, set())
    said("trace", f"{app}:graph", "--input", "{}", "--db", tmp_path / "asked.db")
    assert len(json_lines("threads", "--db", tmp_path / "asked.db")) == 1


def test_what_a_program_encrypts_is_erased_after_backedge_is_killed(write, home):
    command = backedge_command("record", "--", *python_command(write(ENCRYPTING), "wait"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as record:
        assert record.stdout.readline() == b"ran\n"
        while len(json_lines("threads")) < 2:
            assert record.poll() is None
        erase_abandoned()
        assert found(home) == {"private"}
        record.send_signal(signal.SIGKILL)
    erase_abandoned()
    assert (len(json_lines("threads")), found(home)) == (1, set())


def test_a_secret_that_replaces_another_is_not_called_unchanged(tmp_path):
    (tmp_path / "app.py").write_text(
        "from typing import TypedDict\n"
        "from langgraph.graph import StateGraph\n"
        "graph = StateGraph(TypedDict('State', {'api_key': str})).set_entry_point('renew')\n"
        "graph.add_node('renew', lambda state: {'api_key': state['api_key'] + '-renewed'})\n"
    )
    text = backedge("trace", tmp_path / "app.py", "--input", '{"api_key": "first-0123456789"}').stdout
    assert "api_key: written, a mask hides any change" in text
    ids = [step["checkpoint_id"] for step in json_lines("blame", "last", "api_key")]
    assert backedge("diff", "last", *ids).stdout.endswith("visible.\nNot compared: the masked secrets in api_key\n")
    assert json_lines("diff", "last", *ids)[0]["masked"] == ["api_key"]
