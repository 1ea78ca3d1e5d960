"""Answers come back as they were, and a recording names nothing into running."""

import datetime
import decimal
import errno
import json
import sys
import uuid
from http import HTTPStatus

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command, Send
from pydantic import BaseModel, ValidationError

from backedge.model import Answer, Call, Object, wire
from backedge.model.building import unpack_call
from backedge.model.packing import pack
from backedge.model.secrets import Secrets
from backedge.model.verdicts import Verdict
from backedge.probe.intercept.call_fields import request_fields
from backedge.probe.intercept.errors import freeze_error, thaw_error
from backedge.probe.intercept.freezing import UnrecordableError, freeze, from_stored, thaw
from backedge.probe.intercept.redaction import Redactor
from support.replaying import chain, record, same

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text("a$é\0"),
    st.binary(),
    st.dates(),
    st.uuids(),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.dictionaries(SCALARS | st.just("$"), inner),
        st.frozensets(SCALARS),
    ),
    max_leaves=8,
)


def stored(data):
    """Takes frozen data through the store's codec and the wire."""
    call = unpack_call(pack(Call("", "", "tool", "", 0.0, 0.0).with_replay(answer=Answer(data))))
    return wire.Decoder().feed(wire.encode(Verdict(0, "", call.replay.answer)))[0].answer.value


@given(VALUES)
def test_plain_values_come_back_exactly(value):
    assert thaw(stored(freeze(value))) == value
    assert type(thaw(stored(freeze(value)))) is type(value)


@pytest.mark.parametrize(
    "value",
    [
        AIMessage("", tool_calls=[{"name": "a", "args": {"id": 0}, "id": "1"}], response_metadata={"n": None}),
        AIMessageChunk([{"type": "text", "text": "a", "index": 0}], chunk_position="last"),
        Command(goto=[Send("a", {"n": (1,)})], update={"m": [RemoveMessage("1")]}, graph=Command.PARENT),
        ToolMessage("", tool_call_id="1", status="error", artifact=[Document("a", metadata={"n": 1})]),
        [
            datetime.datetime.now(datetime.UTC),
            datetime.timedelta(1, 2),
            decimal.Decimal("1.10"),
            uuid.uuid4(),
            10**30,
            "\ud800",
        ],
    ],
)
def test_langchains_own_types_come_back(value):
    assert thaw(stored(freeze(value))) == value


class Own(BaseModel):
    number: int


class OwnError(Exception):
    def __init__(self, *, code):
        super().__init__(f"code {code}")
        self.code = code


def test_an_object_of_any_other_class_is_not_recorded_and_its_tool_runs_again():
    with pytest.raises(UnrecordableError, match="Own"):
        freeze({"deep": [Own(number=1)]})

    @tool
    def make() -> Own:
        """Makes one."""
        return Own(number=1)

    graph = chain(use=lambda _: make.invoke({}).number)
    record(graph)
    assert same(graph).ran_again == (("make", "the Own that it gave cannot be built from a recording"),)


def raised(function):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        function()
    return caught.value


@pytest.mark.parametrize(
    "error",
    [
        OwnError(code=3),
        KeyError("missing"),
        OSError(errno.ENOENT, "No such file", "missing.txt"),
        raised(lambda: json.loads("{")),
        raised(httpx.Response(404, text="Gone", request=httpx.Request("GET", "http://localhost/a")).raise_for_status),
    ],
)
def test_an_error_comes_back_with_its_class_and_attributes(error):
    again = thaw_error(stored(freeze_error(error)))
    assert (type(again), str(again), again.args, vars(again).keys()) == (
        type(error),
        str(error),
        error.args,
        vars(error).keys(),
    )


def test_an_error_that_cannot_be_built_keeps_its_name_text_and_bases():
    error = raised(lambda: Own(number="x"))
    again = thaw_error(stored(freeze_error(error)))
    assert (type(again).__name__, str(again), isinstance(again, ValueError)) == (
        ValidationError.__name__,
        str(error),
        True,
    )


def test_a_tool_whose_error_cannot_be_built_runs_again():
    @tool
    def check() -> str:
        """Checks."""
        return Own(number="x")

    check.handle_validation_error = True
    record(graph := chain(use=lambda _: check.invoke({})))
    assert same(graph).ran_again == (("check", "the ValidationError that it raised cannot be built from a recording"),)


def test_a_tool_whose_own_error_holds_an_object_runs_again():
    class RefusedError(Exception):
        pass

    @tool
    def book() -> str:
        """Books."""
        raise RefusedError(HTTPStatus.GONE)

    def use(_):
        try:
            book.invoke({})
        except RefusedError as error:
            return error.args[0].phrase

    record(chain(use=use))
    assert [name for name, _ in same(chain(use=use)).ran_again] == ["book"]


def test_a_body_keeps_what_only_looks_like_a_credential():
    pieces = [{"token": "-" * 30, "signature": "EqQBCgIYAhIM1gbcDa9GJwZA"}]
    body = json.dumps({"signature": "add(a: int, b: int)", "content": pieces})
    assert Redactor(Secrets()).response_body(body.encode(), "application/json") == body


def test_no_credential_of_a_request_or_a_response_is_kept():
    secret = "planted-credential-0123456789"
    url = f"http://user:{secret}a@localhost/?private_token={secret}b&key={secret}c&page=2"
    redactor, form = Redactor(Secrets()), "application/x-www-form-urlencoded"
    headers = {"X-Subject-Token": f"{secret}e", "Set-Cookie": f"session={secret}f", "Location": f"/?sig={secret}g"}
    sent = {"Authorization": "Basic dTpw", "Cookie": f"a={secret}l", "X-Pass": f"{secret}m", "X-Tenant": "acme"}
    parts = f'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n{secret}n\r\n--b--\r\n'
    vault = {"SecretString": json.dumps({"dsn": f"{secret}o", "engine": "mysql"})}
    kept = [
        redactor.url(url),
        redactor.request_headers(sent.items()),
        redactor.request_body(f"client_assertion={secret}d&scope=all".encode(), form),
        redactor.request_body(json.dumps({"tools": [{"authorization": f"{secret}i"}]}).encode(), ""),
        redactor.request_body(parts.encode(), "multipart/form-data; boundary=b"),
        redactor.response_headers([*headers.items()]),
        redactor.response_body(f"access_token={secret}h&scope=repo".encode(), form),
        redactor.response_body(f"<Role><SecretAccessKey>{secret}p</SecretAccessKey></Role>".encode(), "text/xml"),
        redactor.response_body(json.dumps(vault).encode(), ""),
        redactor.response_body(json.dumps([{"Type": "SecureString", "Value": f"{secret}q"}]).encode(), ""),
    ]
    given = {"extra_headers": {"Proxy-Auth": f"{secret}j"}, "sources": [{"authentication": {"key": f"{secret}k"}}]}
    kept.append(Secrets().mask(request_fields({}, given)))
    assert (secret in str(kept), "dTpw" in str(kept)) == (False, False)
    assert all(word in str(kept) for word in ("acme", "mysql", "page=2", "all", "session=", "scope=repo"))


def test_nothing_that_a_recording_names_is_imported_or_called(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Planted(Exception): ...")
    monkeypatch.syspath_prepend(tmp_path)
    for module, name in (("planted", "Planted"), ("os", "system"), ("subprocess", "Popen"), ("builtins", "SystemExit")):
        argument = f"touch {tmp_path / 'ran'}"
        error = thaw_error(freeze_error(Exception(argument)) | {"classes": [[module, name]]})
        assert type(error).__mro__[1] is Exception
        assert from_stored(Object(module, name, {"value": argument})) == argument
        with pytest.raises(ValueError, match="builds no"):
            thaw({"$": name, "args": [argument]})
    assert "planted" not in sys.modules
    assert not (tmp_path / "ran").exists()
