import pytest

WIPE = "How do I wipe the device and start over?"


@pytest.fixture(autouse=True)
def _paused_at_review(thread):
    thread.ask(WIPE)


def test_the_reviewer_sees_what_the_answer_would_rest_on(thread):
    request = thread.interrupt.value
    assert (request["question"], request["query"], request["attempts"]) == (WIPE, "factory reset device", 2)
    assert request["citations"][0] == "manual.md › Factory reset procedure"
    assert "destroys the logging buffer" in request["evidence"][0]["text"]
    assert "problem" not in request


def test_approval_generates_without_retrieving_again(thread):
    state = thread.answer("approve")
    assert thread.path[-2:] == ["review", "generate"]
    assert (state["status"], state["sources"][0], state["retrievals"]) == ("answered", "manual.md", 2)


def test_a_veto_never_generates(thread):
    state = thread.answer("veto")
    assert "generate" not in thread.path
    assert (state["status"], state["sources"]) == ("vetoed", [])


def test_an_edit_is_one_more_attempt_graded_on_its_own_terms(thread):
    thread.answer("edit: warranty claim")
    request = thread.interrupt.value
    assert (request["question"], request["query"], request["attempts"]) == (WIPE, "warranty claim", 3)
    assert request["grade"]["matched"] == ["warranty", "claim"]
    assert thread.answer("approve")["sources"][0] == "warranty.md"


def test_an_edit_is_honoured_with_no_attempts_left(thread):
    thread.answer("edit:warranty claim")
    state = thread.answer("edit:zebra")
    assert (state["status"], state["attempt"]) == ("abstained", 4)


def test_an_edited_query_can_be_rewritten(open_thread):
    thread = open_thread()
    thread.ask("factory reset")
    assert thread.answer("edit:RMA")["query"] == "warranty claim"


@pytest.mark.parametrize("answer", ["yes", "", "approved", "edit", True, 1, None, ["approve"], {"type": "approve"}])
def test_anything_else_asks_again_and_says_why(thread, answer):
    assert thread.answer(answer)["answer"] == ""
    assert thread.interrupt.value["problem"].startswith(f"{answer!r} is not a decision")


def test_a_decision_is_still_taken_after_several_unclear_answers(thread):
    thread.answer("yes")
    thread.answer("edit:  ")
    assert "no query" in thread.interrupt.value["problem"]
    state = thread.answer("veto")
    assert (state["status"], state["retrievals"]) == ("vetoed", 2)


@pytest.mark.parametrize(
    ("numbers", "problem"), [("4", "from 1 to 3"), ("0", "from 1 to 3"), ("two", "from 1 to 3"), ("1 2,3", "Keep one")]
)
def test_dropping_a_passage_that_is_not_there_or_all_of_them_asks_again(thread, numbers, problem):
    assert thread.answer(f"approve without {numbers}")["answer"] == ""
    assert problem in thread.interrupt.value["problem"]
