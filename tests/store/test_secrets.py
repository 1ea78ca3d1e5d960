"""Marked secrets are planted by every route, and every byte that Backedge writes is searched for them."""

import json
import re
import sys
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import StateGraph
from pydantic import BaseModel, SecretBytes, SecretStr

from backedge.errors import BackedgeError
from backedge.model import credentials, masks
from backedge.model.secrets import Secrets, given
from backedge.model.values import to_json
from backedge.probe.intercept.redaction import Redactor
from backedge.probe.run.tasklog import LINE_CHARACTERS, TaskLog
from backedge.probe.serde import SERIALIZER, plain
from backedge.sources.server.states import parse_state
from backedge.store.notebook import Notebook
from support import graphs
from support.cli import backedge, json_lines, refusal
from support.databases import execute, history_of, produce, steps_of, stock_saver
from support.planted import found, marked, said
from support.screen import open_screen
from support.warm import python_command

PROGRAM = """
import logging, operator, os, sys, threading
from dataclasses import dataclass, field
from typing import Annotated, Any, TypedDict

from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.graph import StateGraph
from langgraph.types import interrupt
from pydantic import SecretStr

def marked(route):
    return "PLANTED" + "-" + route + "-0123456789"  # Whole, it would be in the source that Backedge notes.

os.environ["LOADED_LATER_TOKEN"] = marked("dotenv")

@dataclass
class Client:
    api_key: str
    lock: Any = field(default_factory=threading.Lock)

@dataclass
class Context:
    token: str = ""

class State(TypedDict, total=False):
    llm: Any
    key: Any
    client: Any
    copied: str
    log: Annotated[list, DeltaChannel(lambda old, writes: [*(old or []), *(x for write in writes for x in write)])]
    reached: list

@tool
def fetch(url: str) -> str:
    '''Fetches.'''
    return "fetched " + url

def setup(state, config, runtime):
    given = [config["configurable"].get("api_key"), config["configurable"].get("odd_name"), runtime.context.token]
    print("printed", os.environ["SHELL_API_KEY"], given[0], given[2])
    os.environ["IN_A_NODE_KEY"] = "-----BEGIN KEY-----\\n" + marked("line") + "\\n-----END KEY-----"
    print(os.environ["IN_A_NODE_KEY"], config["configurable"].get("servers"))
    print("to stderr", os.environ["LOADED_LATER_TOKEN"], file=sys.stderr)
    logging.getLogger("app").warning("logged %s", os.environ["SHELL_API_KEY"])
    runtime.stream_writer({"custom": os.environ["SHELL_API_KEY"], "typed": SecretStr(marked("stream"))})
    FakeListChatModel(responses=["echo " + marked("dotenv")]).invoke("a prompt with " + os.environ["SHELL_API_KEY"])
    fetch.invoke({"url": "?key=" + os.environ["SHELL_API_KEY"]})
    return {
        "llm": ChatOpenAI(api_key=marked("state-llm"), default_headers={"X-Api-Key": marked("state-header")}),
        "key": SecretStr(marked("state-typed")),
        "copied": "padding " * 99 + marked("state-env"),
        "log": [SecretStr(marked("state-delta")), marked("state-typed")],
        "reached": [each == marked(route) for each, route in zip(given, ["config", "unnamed", "context"])],
    }

def ask(state):
    if interrupt({"question": "use " + marked("state-env") + "?"}) == "fail":
        raise ValueError("refused " + os.environ["SHELL_API_KEY"])
    return {"reached": [state["key"].get_secret_value() == marked("state-typed")], "client": Client(marked("repr"))}

os.environ["COPIED_PASSWORD"] = marked("state-env")
graph = StateGraph(State, Context).add_sequence([setup, ask]).set_entry_point("setup").compile()

if __name__ == "__main__":
    from langgraph.checkpoint.memory import InMemorySaver

    sys.stdout = sys.stderr = open(os.devnull, "w")  # What the program itself prints is its own business.
    logging.getLogger("app").addHandler(logging.NullHandler())
    given = {"thread_id": "1", "api_key": marked("config"), "odd_name": marked("unnamed")}
    graph.copy({"checkpointer": InMemorySaver()}).invoke(
        {}, {"configurable": given, "metadata": {"crm_token": marked("metadata")}}, context=Context(marked("context"))
    )
"""


CONFIG = {"api_key": marked("config"), "odd_name": marked("unnamed"), "metadata": {"crm_token": marked("metadata")}}
CONFIG["servers"] = [{"tokens": [marked("listed")], "headers": {"Cookie": marked("cookie")}}]
CONTEXT = {"token": marked("context")}
OPTIONS = ["--config", json.dumps(CONFIG), "--context", json.dumps(CONTEXT)]
IN_STATE = {"state-llm", "state-header", "state-typed", "state-env", "state-delta"}


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL_API_KEY", marked("shell"))
    (path := tmp_path / "app.py").write_text(PROGRAM)
    return path


either_format = pytest.mark.parametrize("form", [[], ["--compact"]], ids=["plain", "compact"])


@either_format
def test_no_secret_is_in_any_output_note_or_export(form, app, home, tmp_path, monkeypatch):
    output = [said("trace", app, "--input", "{}", "--thread", "t", "--json", *OPTIONS)]
    assert json.loads(re.findall(r"^\{.*", output[0], re.MULTILINE)[-1])["values"]["reached"] == [True] * 3
    output.append(said("trace", app, "--input", "{}", "--thread", "u", "--resume", '"fail"', *OPTIONS, status=1))
    assert "refused <masked: SHELL_API_KEY>" in output[-1]
    output.append(said("trace", app, "--input", "{}", "--thread", "v", "--resume", '"go"', *OPTIONS))
    monkeypatch.delenv("SHELL_API_KEY")  # Whoever reads the store later has another environment.
    for thread in "tuv":
        output += [said("history", thread, "--json"), said("export", thread, tmp_path / f"{thread}.db", *form)]
    assert all(words in output[-1] for words in ("SecretStr", "COPIED_PASSWORD", "X-Api-Key", "may hold more"))
    output += [said("history", "v"), said("blame", "v", "copied", "--json"), said("threads", "--json")]
    assert found(*output) == found(*(tmp_path / f"{thread}.db" for thread in "tuv")) == set()
    # The store's checkpoints keep what the state holds, or its threads could not resume.
    assert found(home) == IN_STATE


@pytest.mark.cold_start
def test_notes_about_another_programs_database_hold_no_secret(app, home, tmp_path):
    produce(db := tmp_path / "theirs.db", graphs.loop(), {"n": 0}, "other")
    output = said("trace", app, "--input", "{}", "--thread", "t", "--db", db, *OPTIONS)
    assert (found(output, home), found(db) - IN_STATE) == (set(), set())


def test_what_was_read_before_a_secret_was_announced_is_read_again(tmp_path):
    late = f"announced-{tmp_path.name}-0123456789"
    builder = StateGraph(graphs.Log).add_node("work", lambda _: {"log": [late]}).set_entry_point("work")
    produce(db := tmp_path / "theirs.db", builder, {"n": 0})
    with history_of(db) as history:
        *_, before, last = history.line
        assert late in repr([history.step(last).values, history.step(before).checkpoint.tasks])
        given().add("late", late)
        step = history.step(last)
    assert (step.values["log"], step.tasks[0].writes) == (["<masked: late>"], (("log", ["<masked: late>"]),))


@pytest.mark.parametrize(
    "data",
    [
        {"authorization": {"amount": "12500.00", "date": "2026-03-04"}},
        {"credentials": {"tenant": "acme-corp", "location": "us-east-1"}},
        {"properties": {"token": {"type": "string", "default": "wrapped-ether"}}},
    ],
    ids=["payment", "config", "schema"],
)
def test_plain_data_under_a_credentials_name_is_kept_for_a_replay(data):
    secrets, body = Secrets(), json.dumps(data)
    secrets.learn_settings(data)
    assert (secrets.mask(data), secrets.mask_text(body)) == (data, body)
    assert (Redactor(secrets).response_body(body.encode(), "application/json"), secrets.count()) == (body, 0)


def test_a_recorded_program(app, home, tmp_path):
    output = said("record", "--out", tmp_path / "out.db", "--", *python_command(app, "--api-key", marked("argument")))
    assert "COPIED_PASSWORD" in output
    assert (found(output, tmp_path / "out.db"), found(home)) == (set(), set())


async def test_the_screen(app):
    async with open_screen(str(app), size=(140, 40), input={}, config=CONFIG, context=CONTEXT) as screen:
        await screen.until(lambda _: screen.dialog is not None and "<masked: COPIED_PASSWORD>" in screen.text())
        seen = [screen.text()]
        await screen.press("escape")
        for key in "123456789":
            await screen.press(key)
            seen.append(screen.text())
    assert "printed <masked: SHELL_API_KEY>" in "".join(seen)
    assert "PLANTED" not in "".join(seen)


@either_format
def test_only_an_export_that_kept_its_secrets_runs_again(form, app, tmp_path):
    backedge("trace", app, "--input", "{}", "--thread", "t", *OPTIONS)
    masked, kept = tmp_path / "masked.db", tmp_path / "kept.db"
    assert "do not resume" in json_lines("export", "t", masked, *form)[0]["caveat"]
    assert json_lines("export", "t", kept, "--keep-secrets", *form)[0]["masked"] is None
    assert found(kept) == IN_STATE
    assert "do not resume" in json_lines("export", "t", tmp_path / "again.db", "--db", masked, *form)[0]["caveat"]
    for options in (["--resume", '"go"'], ["--input", "{}"], ["--from", steps_of(masked)[-1].id]):
        assert "--keep-secrets" in backedge("trace", app, "--thread", "t", "--db", masked, *options, status=2).stderr
    end = json_lines("trace", app, "--thread", "t", "--db", kept, "--resume", '"go"')[-1]
    assert end["values"]["reached"] == [True]
    edit = ["--from", steps_of(kept)[2].id, "--set", json.dumps({"copied": end["values"]["copied"]})]
    assert "stands for a secret" in refusal("trace", app, "--thread", "t", "--db", kept, *edit)


@either_format
def test_an_export_masks_the_config_that_another_saver_stored(form, tmp_path):
    theirs, out = tmp_path / "theirs.db", tmp_path / "out.db"
    with stock_saver(theirs) as saver:
        graph = graphs.chain(first=lambda state: {"log": [marked("config")]}).compile(checkpointer=saver)
        graph.invoke({"n": 0}, {"configurable": {"thread_id": "t", "api_key": marked("config"), "k": marked("k")}})
    (done,) = json_lines("export", "t", out, "--db", theirs, *form)
    assert (found(theirs), found(out)) == ({"config", "k"}, set())
    assert done["masked"] == ["api_key", "config api_key", "config k"]


@either_format
def test_an_export_leaves_out_a_pickle_that_holds_a_secret(form, tmp_path, monkeypatch):
    monkeypatch.setenv("A_TOKEN", marked("shell"))
    theirs, out = tmp_path / "theirs.db", tmp_path / "out.db"
    graph = graphs.chain(first=lambda state: {"log": [ValueError, marked("shell")]})
    produce(theirs, graph, {"n": 0}, serde=JsonPlusSerializer(pickle_fallback=True))
    assert execute(theirs, "SELECT 1 FROM checkpoints WHERE type = 'pickle'")
    assert json_lines("export", "t", out, "--db", theirs, *form)[0]["masked"] == ["A_TOKEN"]
    assert found(out) == set()
    with pytest.raises(BackedgeError):
        masks.refuse_masked_thread(json.loads(execute(out, "SELECT metadata FROM checkpoints")[0][0]))


def test_an_input_with_a_secret_is_not_remembered(file, monkeypatch):
    monkeypatch.setenv("A_TOKEN", marked("shell"))
    for value in ({"q": marked("shell")}, {"api_key": "short"}, {"q": "harmless"}):
        Notebook(file).remember_input("app.py", value)
    assert Notebook(file).recent_inputs("app.py") == [{"q": "harmless"}]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("OPENAI_API_KEY", "sk-0123456789", "<masked: OPENAI_API_KEY>"),
        ("PGPASSWORD", "correct horse", "<masked: PGPASSWORD>"),
        ("apiKey", "sk-0123456789", "<masked: apiKey>"),
        ("Authorization", "Bearer 0123456789", "Bearer <masked: Authorization>"),
        ("DATABASE_URL", "postgresql://me:0123456789@db/x", "postgresql://me:<masked: DATABASE_URL>@db/x"),
        ("TOKENIZERS_PARALLELISM", "something", None),
        ("KEYBOARD", "something", None),
        ("API_KEY_FILE", "keys/openai.txt", None),
        ("GOOGLE_APPLICATION_CREDENTIALS", sys.executable, None),
        ("state_key", "messages", None),
        ("openai_api_key", "lowercase", "<masked: openai_api_key>"),
        ("SECRET_MANAGER_REGION", "us-east-1", None),
        ("PWD", "/home/Ann/Work", None),
        ("DATABASE_DSN", "host=db user=app password=hunterhunter", "host=db user=app password=<masked: DATABASE_DSN>"),
        ("BLOBS", "AccountName=a;AccountKey=abc123def456==", "AccountName=a;AccountKey=<masked: BLOBS>"),
        ("ALERT_WEBHOOK", "https://example.org/a/0123456789abcdefgh", "https://example.org/<masked: ALERT_WEBHOOK>"),
        ("MAX_TOKENS", "4096", None),
        ("POSTGRES_PASSWORD", "postgres", None),
    ],
)
def test_which_settings_are_secrets(name, value, expected):
    (secrets := Secrets()).learn_settings({name: value})
    assert secrets.mask_text(value) == (expected or value)


def test_a_clients_keys_are_masked_and_learned_in_any_form():
    class Locked:
        def __repr__(self):
            return f"Locked(api_key={marked('locked')!r})"

    pool = Pool(api_key=[marked("list")], headers=[("Authorization", marked("pair"))])
    packed, secrets = SERIALIZER.dumps_typed([pool, SecretBytes(marked("bytes").encode()), Locked()]), Secrets()
    assert found(repr(secrets.decode(*packed))) == set()
    assert found(secrets.mask_text(" ".join(map(marked, ["locked", "list", "pair", "bytes"])))) == set()


def test_a_secret_that_is_part_of_a_class_name_leaves_the_class_readable():
    (secrets := Secrets()).add("PASSWORD", "messages")
    masked = secrets.mask_packed(SERIALIZER.dumps_typed(AIMessage("My messages"))[1])
    assert SERIALIZER.loads_typed(("msgpack", masked)) == AIMessage("My <masked: PASSWORD>")


@pytest.mark.parametrize("method", [TaskLog.add, TaskLog.write])
def test_a_secret_that_the_end_of_a_long_log_line_cuts_is_masked(method):
    (secrets := Secrets()).add("A_TOKEN", marked("shell"))
    lines = []
    log = TaskLog("task", "node", lines.append)
    method(log, "stdout", "." * (LINE_CHARACTERS - 20) + marked("shell") + "." * 100)
    log.close()
    assert [secrets.mask_text(line.text).strip(".") for line in lines] == ["<masked: A_TOKEN>…"]


def test_an_error_in_a_file_does_not_quote_its_key(tmp_path):
    (tmp_path / "config.json").write_text('{"api_key": "hunter2",}')
    assert '{"api_key": "*******",}' in refusal("trace", "example:rag", "--config", f"@{tmp_path / 'config.json'}")


@pytest.mark.parametrize("name", ["api_key", "auth", "crm_auth"])
def test_a_key_in_a_servers_metadata_is_masked_in_its_states(name):
    state = {"checkpoint": {"checkpoint_id": "1"}, "values": {"note": marked("server")}, "tasks": [], "next": []}
    parsed = parse_state(state | {"metadata": {name: marked("server")}})
    assert parsed.checkpoint.values == {"note": f"<masked: {name}>"}


def test_which_arguments_of_a_command_are_secrets():
    hidden = "env MY_KEY=1-0123456789 app --token=2-0123456789 --password 3-0123456789 redis://:4-0123456789@db"
    shown = " --partition-key customer_id --secret --verbosely"
    (secrets := Secrets()).learn(credentials.in_command((hidden + shown).split()))
    assert "0123456789" not in secrets.mask_text(hidden)
    assert secrets.mask_text(shown) == shown


class Pool(BaseModel):
    api_key: list[str]
    headers: list


class Settings(BaseModel):
    password: str = "pw"
    max_tokens: int = 5
    key: str = "a name"
    typed: SecretBytes = SecretBytes(b"pw")


@dataclass
class Account:
    logins: list


def test_which_fields_are_secrets():
    assert to_json(plain(Settings())) == {
        "__class__": f"{__name__}.Settings",
        "password": "<masked: password>",
        "max_tokens": 5,
        "key": "a name",
        "typed": {"__class__": "pydantic.types.SecretBytes", "value": "<masked: SecretBytes>"},
    }
    assert plain(Account([{"access_token": "t"}])).fields == {"logins": [{"access_token": "<masked: access_token>"}]}
    call = {"id": "1", "name": "log_in", "args": {"password": "what the model wrote"}}
    message = plain(AIMessage("", tool_calls=[call], additional_kwargs={"key": SecretStr("pw")}))
    assert message.fields["tool_calls"][0]["args"] == {"password": "<masked: password>"}
    assert message.fields["additional_kwargs"]["key"].fields == {"value": "<masked: SecretStr>"}
