from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from backedge.base.text import printable
from backedge.history.diff import Delta, apply, diff, diff_words
from backedge.history.effects import changes
from backedge.model import ABSENT, Object, Task
from backedge.model.comparing import same_but_for_ids, with_ids_of
from backedge.model.values import from_json, same, to_json
from backedge.model.wording import preview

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


def test_a_change_in_the_order_of_keys_is_a_change():
    old, new = {"queue": [{"a": 1, "b": 1}]}, {"queue": [{"b": 1, "a": 1}]}
    (change,) = changes(old, new, [Task("1", "rotate", (("queue", new["queue"]),))], None)
    assert change.effect == "replace"
    assert [delta.path for delta in diff(change.before, change.after, ("queue",))] == [("queue", 0)]


def turn(tag, order="A", answers=0):
    calls = [{"name": "refund", "args": {"id": order}, "id": f"call-{tag}{n}"} for n in range(2)]
    return [
        {"type": "human", "content": "Refund it", "id": "kept"},
        {"type": "ai", "content": "", "id": f"run-{tag}", "tool_calls": calls},
        {"type": "tool", "content": "done", "id": f"result-{tag}", "tool_call_id": calls[answers]["id"]},
    ]


def test_generated_ids_are_no_difference_and_the_users_own_are():
    assert same_but_for_ids({"messages": turn("x")}, {"messages": turn("y")})
    assert not same_but_for_ids(turn("x"), turn("y", order="B"))
    assert not same_but_for_ids(turn("x"), turn("y", answers=1))
    assert not same_but_for_ids({"id": "x"}, {"id": "y"})
    deltas = diff(turn("x"), with_ids_of(turn("x"), turn("y", order="B")))
    assert {(delta.old, delta.new) for delta in deltas} == {("A", "B")}
