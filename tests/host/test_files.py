"""The files that users name: `@file`, langgraph.json and its env file."""

import json

import pytest

from backedge.project.files import MAX_MEGABYTES, read_json
from backedge.project.targets import locate
from support.cli import refusal


def test_an_endless_or_huge_file_is_refused(tmp_path):
    assert f"/dev/zero is over the limit of {MAX_MEGABYTES} MB" in refusal("trace", "--input", "@/dev/zero")
    with (tmp_path / "langgraph.json").open("wb") as file:
        file.truncate(10**11)
    assert "langgraph.json is over the limit" in refusal("graph", tmp_path)


@pytest.mark.parametrize("arguments", [("graph", "langgraph.json"), ("trace", "--input", "@langgraph.json")])
def test_an_error_names_the_file_and_points_at_the_place(tmp_path, arguments):
    (tmp_path / "langgraph.json").write_text('{\n"graphs": {"a": \'./app.py:graph\'}\n}')
    *_, problem, quoted, pointer = refusal(*arguments, cwd=tmp_path).splitlines()
    assert problem.endswith("langgraph.json is not JSON: expecting value at line 2, column 17.")
    assert quoted[pointer.index("^") :].startswith("'./app.py:graph'")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b'{\n"a": "caf\xe9"}', "not UTF-8 text, at line 2"),
        (b"[" * 100_000, "nested too deeply"),
        (b"1" * 5_000, "too long"),
        (b'{"graphs": ["./app.py:graph"]}', '"graphs": ["./app.py:graph"]'),
        (b'{"graphs": {"a": {"file": "app.py"}}}', '"a": {"file": "app.py"}'),
        (b'{"graphs": {"a": "./app.py:graph"}, "env": {"A": "\\ud800"}}', "cannot spell"),
    ],
    ids=["empty", "latin-1", "deep", "long-number", "list", "no-path", "surrogate"],
)
def test_a_bad_project_file_is_explained(tmp_path, data, cause):
    (tmp_path / "langgraph.json").write_bytes(data)
    message = refusal("graph", tmp_path)
    assert "langgraph.json" in message
    assert cause in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "input.json").write_text('{\r\n"name": "Zoë"\r\n}\r\n', encoding=encoding)
    assert read_json(tmp_path / "input.json") == {"name": "Zoë"}


def project_with_env(folder, data):
    (folder / ".env").write_bytes(data)
    (folder / "langgraph.json").write_text(json.dumps({"graphs": {"a": "./app.py:graph"}, "env": ".env"}))
    return f"{folder}/langgraph.json:a"


def test_an_env_file_loses_only_the_line_that_is_wrong(tmp_path):
    text = '\ufeff# keys\r\nexport A = "x y"\r\n\r\nthis is a secret\r\nB=${A}!\r\nBARE\r\n'
    location = locate(project_with_env(tmp_path, text.encode()))
    assert location.env == {"A": "x y", "B": "x y!"}
    assert location.notices == (f"Line 4 of {tmp_path}/.env is not NAME=value, and was skipped.",)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_an_env_file_in_another_encoding_is_refused(tmp_path, encoding):
    text = "A=1" if encoding.endswith("le") else "A=é"
    message = refusal("graph", project_with_env(tmp_path, text.encode(encoding)))
    assert ".env" in message
    assert "UTF-8" in message
