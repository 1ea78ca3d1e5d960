from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from backedge.history.diff import Delta, apply, diff, diff_words
from backedge.model import ABSENT, Object
from backedge.model.values import from_json, same, to_json
from backedge.model.wording import preview
from backedge.text import printable

scalars = (
    st.none() | st.booleans() | st.integers(-2, 2) | st.floats() | st.text("ab\x1b", max_size=2) | st.binary(max_size=1)
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(st.sampled_from(["id", "a", "1", 1]), inner, max_size=3)
        | st.builds(Object, st.just("m"), st.sampled_from("AB"), st.dictionaries(st.sampled_from(["id", "a"]), inner))
    ),
    max_leaves=15,
)
identified = st.lists(st.fixed_dictionaries({"id": st.sampled_from("abcd"), "text": st.sampled_from("xy")}), max_size=6)


@given(st.tuples(values, values) | st.tuples(identified, identified) | st.tuples(st.lists(scalars), st.lists(scalars)))
def test_applying_a_diff_gives_the_after_state(pair):
    old, new = pair
    assert same(reduce(apply, diff(old, new), old), new)


@given(st.text("ab \n"), st.text("ab \n"))
def test_a_word_diff_holds_both_texts(old, new):
    spans = diff_words(old, new)
    assert "".join(span.text for span in spans if span.kind != "added") == old
    assert "".join(span.text for span in spans if span.kind != "removed") == new


@given(values)
def test_exact_json_reads_back(value):
    assert same(from_json(to_json(value, exact=True)), value)


@given(values)
def test_a_preview_is_short_and_printable(value):
    text = preview(value, 20)
    assert len(text) <= 20
    assert printable(text) == text


def test_values_that_python_calls_equal_can_differ():
    assert list(diff({"a": [1]}, {"a": [True]})) == [Delta(("a", 0), 1, True)]
    assert list(diff([float("nan")], [float("nan")])) == []


def test_items_are_matched_by_id():
    old = [{"id": "a", "text": "x"}, {"id": "b", "text": "y"}]
    assert list(diff(old, [{"id": "b", "text": "z"}])) == [Delta((0,), old[0], ABSENT), Delta((0, "text"), "y", "z")]
