import json

import pytest

from support.cli import backedge, json_lines, refusal

LOOPS = "Why is the light orange when I connect?"
INPUT = json.dumps({"question": LOOPS})


def of_type(kind, lines):
    return [line for line in lines if line["type"] == kind]


def test_trace_pauses_resumes_and_forks():
    paused = json_lines("trace", "example:rag", "--input", INPUT, "--thread", "t")
    steps = of_type("step", paused)
    assert [step["nodes"] for step in steps] == [
        [],
        ["__start__"],
        ["retrieve"],
        ["grade"],
        ["rewrite"],
        ["retrieve"],
        ["grade"],
    ]
    assert steps[5]["edges"] == [{"from": "rewrite", "to": "retrieve", "back": True}]
    counted = {
        "channel": "retrievals",
        "effect": "add",
        "reducer": "operator.add",
        "writes": [{"node": "retrieve", "value": 1}],
    }
    assert counted in steps[5]["changes"]
    assert (paused[-2]["node"], paused[-1]["status"]) == ("review", "paused")
    assert [(each["thread_id"], each["checkpoints"]) for each in json_lines("threads", "--status", "paused")] == [
        ("t", 7)
    ]

    approved = json_lines("trace", "example:rag", "--thread", "t", "--resume", '"yes"', "--resume", '"approve"')
    assert len(of_type("interrupt", approved)) == 2
    assert (approved[-1]["values"]["status"], approved[-1]["values"]["retrievals"]) == ("answered", 2)

    at_review = steps[-1]["checkpoint_id"]
    vetoed = json_lines("trace", "example:rag", "--thread", "t", "--from", at_review, "--resume", '"veto"')
    assert vetoed[-1]["values"]["status"] == "vetoed"
    assert json_lines("history", "t") == [*steps, *of_type("step", approved), *of_type("step", vetoed)]
    assert json_lines("history", "t", "--last", 2) == of_type("step", vetoed)[-2:]
    assert [step["nodes"] for step in json_lines("blame", "t", "status")][-1] == ["veto"]

    (compared,) = json_lines("diff", "t", approved[-2]["checkpoint_id"], vetoed[-2]["checkpoint_id"][-8:])
    assert [(c["before"], c["after"]) for c in compared["changes"] if c["channel"] == "status"] == [
        ("answered", "vetoed")
    ]

    edited = json_lines(
        "trace", "example:rag", "--thread", "t", "--from", at_review, "--set", '{"trace": {"__overwrite__": ["mine"]}}'
    )
    assert [(change["effect"], change["value"]) for change in edited[0]["changes"]] == [("edit", ["mine"])]
    assert "no channel 'statos'" in refusal("blame", "t", "statos")
    assert "no checkpoint 'zz'" in refusal("diff", "t", "zz", at_review)


@pytest.mark.parametrize(
    ("options", "stdin", "expected"),
    [
        ((), "", ("answered", ["faq.md"], 2)),
        (("--max-attempts", 1), "", ("abstained", [], 1)),
        (("--review",), "veto\n", ("vetoed", [], 2)),
        (("--review",), "edit:factory reset procedure\napprove\n", ("answered", ["manual.md"], 3)),
        (("--review",), "sure\n", ("paused", [], 2)),
    ],
)
def test_ask(options, stdin, expected):
    (answer,) = json_lines("ask", LOOPS, *options, stdin=stdin)
    assert (answer["status"], answer["sources"][:1], answer["attempts"]) == expected


def test_the_recursion_limit_ends_in_a_clear_error():
    done = backedge("ask", LOOPS, "--recursion-limit", 3, status=1)
    assert "Recursion limit of 3" in done.stderr
    assert "Traceback" not in done.stderr
    assert json_lines("threads")[0]["status"] == "failed"


def test_graph():
    (graph,) = json_lines("graph")
    assert [(edge["from"], edge["to"], edge["conditional"]) for edge in graph["edges"] if edge["back"]] == [
        ("rewrite", "retrieve", True),
        ("review", "retrieve", True),
    ]
    drawn = backedge("graph").stdout
    assert all(node in drawn for node in graph["nodes"] if not node.startswith("__"))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("trace", "example:nope"), "The examples are: rag"),
        (("trace", "example:rag", "--input", "{oops"), "not JSON"),
        (("trace", "example:rag", "--resume", "approve"), "needs quotes"),
        (("trace", "example:rag", "--thread", "none"), "no thread 'none'"),
        (("trace", "example:rag", "--from", "abc"), "give --thread"),
        (("history", "t", "postgresql://me:secret@db/x"), "me:***@db"),
        (("ask", " "), "empty"),
        ((), "needs a terminal"),
    ],
)
def test_bad_usage(args, cause):
    assert cause in refusal(*args)
