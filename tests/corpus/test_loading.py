from itertools import pairwise

import pytest

from backedge.corpus.glossary import load_glossary
from backedge.corpus.loading import Section, split_into_chunks
from backedge.corpus.questions import load_questions
from backedge.errors import BackedgeError


def test_chunks_are_short_overlap_and_lose_nothing():
    words = [f"word{number}" for number in range(400)]
    chunks = split_into_chunks([Section("a.md", ("Title",), " ".join(words))])
    assert all(len(chunk.text) <= 700 and chunk.headings == ("Title",) for chunk in chunks)
    assert all(after.text[:100] in before.text[-120:] for before, after in pairwise(chunks))
    assert {word for chunk in chunks for word in chunk.text.split()} == set(words)


@pytest.mark.parametrize(
    ("load", "content", "cause"),
    [
        (load_glossary, "{", "is not JSON"),
        (load_glossary, '{"a": "b", "a": "c"}', "'a' is given twice"),
        (load_questions, '[{"ask": "A", "expect": null}, {"id": 1, "ask": "B", "expect": null}]', "have the id 1"),
        pytest.param(load_questions, "[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(load_questions, "1" * 5000, "too long", id="long"),
        (load_glossary, "[]", "one JSON object"),
        (load_glossary, '{"orange": 1}', "'orange' must map to a string"),
        (load_glossary, '{"orange": ["amber", 1]}', "or to a list of strings"),
        (load_glossary, '{"orange": []}', "'orange' needs a word"),
        (load_glossary, '{"orange": "the"}', "'orange' needs a word"),
        (load_questions, '{"questions": []}', "at least one question"),
        (load_questions, '{"questions": ["Why?"]}', "question 1 must be an object"),
        (load_questions, '{"questions": [{"id": "q7", "expect": null}]}', 'q7 needs "ask"'),
        (load_questions, '{"questions": [{"id": "q7", "ask": "Why?"}]}', 'q7 needs "expect"'),
    ],
)
def test_a_bad_file_names_the_entry(tmp_path, load, content, cause):
    path = tmp_path / "file.json"
    path.write_text(content)
    with pytest.raises(BackedgeError, match=cause):
        load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_glossaries_and_questions_as_windows_saves_them(tmp_path, encoding):
    path = tmp_path / "file.json"
    path.write_text('{"crème":\r\n"café"}', encoding=encoding)
    assert load_glossary(path) == {"crème": ["café"]}
    path.write_text(r'{"questions": [{"ask": "Thé?", "expect": ".\\menus\\thé.md"}]}', encoding=encoding)
    assert [(each.ask, each.expect) for each in load_questions(path)] == [("Thé?", "menus/thé.md")]


def test_a_pasted_question_has_plain_spaces_and_accents(tmp_path):
    path = tmp_path / "file.json"
    path.write_text(r'[{"ask": "Du\u00a0the\u0301?", "expect": "a\u00a0b.md"}]')
    assert [(each.ask, each.expect) for each in load_questions(path)] == [("Du thé?", "a b.md")]


def test_a_glossary_in_a_legacy_encoding_is_refused_and_not_guessed_at(tmp_path):
    path = tmp_path / "file.json"
    path.write_text('{"a": "b",\n"crème": "café"}', encoding="cp1252")
    with pytest.raises(BackedgeError, match="not UTF-8 text, at line 2"):
        load_glossary(path)
