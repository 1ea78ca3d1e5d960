from itertools import pairwise

import pytest

from backedge.corpus.chunking import split_into_chunks
from backedge.corpus.glossary import load_glossary
from backedge.corpus.loading import Section, load_sections
from backedge.corpus.questions import load_questions
from backedge.errors import BackedgeError


def test_a_folder_tree_is_read_by_heading(tmp_path):
    files = {
        "guides/tea.MD": "\ufeff# Tea\n\n## Brewing\n\nBoil.\n\nWait.\n\n## Serving\n\nPour.",
        "notes.txt": "# Not a heading",
        "photo.png": "not a document",
        ".git/hidden.md": "hidden",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert load_sections(tmp_path) == [
        Section("guides/tea.MD", ("Tea", "Brewing"), "Boil.\n\nWait."),
        Section("guides/tea.MD", ("Tea", "Serving"), "Pour."),
        Section("notes.txt", (), "# Not a heading"),
    ]


@pytest.mark.parametrize(("content", "cause"), [(b" \n", "holds no text"), (b"caf\xe9", "a.md is not UTF-8")])
def test_a_folder_that_cannot_be_searched_is_a_clear_error(tmp_path, content, cause):
    (tmp_path / "a.md").write_bytes(content)
    with pytest.raises(BackedgeError, match=cause):
        load_sections(tmp_path)


def test_chunks_are_short_overlap_and_lose_nothing():
    words = [f"word{number}" for number in range(400)]
    chunks = split_into_chunks([Section("a.md", ("Title",), " ".join(words))])
    assert all(len(chunk.text) <= 700 and chunk.headings == ("Title",) for chunk in chunks)
    assert all(after.text[:100] in before.text[-120:] for before, after in pairwise(chunks))
    assert {word for chunk in chunks for word in chunk.text.split()} == set(words)


@pytest.mark.parametrize(
    ("load", "content", "cause"),
    [
        (load_glossary, "{", "not valid JSON"),
        (load_glossary, "[]", "one JSON object"),
        (load_glossary, '{"orange": 1}', "'orange' must map to a string"),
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
