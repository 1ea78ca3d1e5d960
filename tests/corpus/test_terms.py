import pytest
from hypothesis import given
from hypothesis import strategies as st

from backedge.corpus.terms import content_words, terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What's the device’s status?", ["devic", "status"]),
        ("It won't connect, and I'm not CONNECTING", ["connect", "connect"]),
        ("5GHz factory-reset max_attempts", ["5ghz", "factori", "reset", "max", "attempt"]),
        ("caf\u00e9 cafe\u0301", ["cafe", "cafe"]),
        ("Is 0.1 + 0.2 in v3.11.2? No.5 or 5.", ["0.1", "0.2", "v3.11.2", "5", "5"]),
        ("Could you please tell me how?", []),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


@given(st.text(st.characters(codec="ascii")) | st.text("an't _-1."))
def test_the_fast_path_for_ascii_changes_nothing(text):
    assert terms(text) == [word.stem for word in content_words(text)]


def test_spans_point_into_the_original_text():
    text = "Die Straße is 'ﬁne'"
    assert [text[slice(*word.span)] for word in content_words(text)] == ["Die", "Straße", "ﬁne"]
