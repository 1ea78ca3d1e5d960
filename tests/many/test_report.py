"""Groups, contrast, and the summary that `record` ends with."""

import random
from contextlib import closing

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy
from msgspec import structs

from backedge.index.causes import cause_of, error_in, plain_error
from backedge.index.report import report_on
from backedge.index.summary import Work
from backedge.service.surveys import find_threads
from backedge.sources.address import open_database
from support.cli import backedge, json_lines, refusal
from support.processes import write_graph
from support.warm import python_command


def test_problems_are_grouped_by_cause_and_work_is_added_up(shop):
    (report,) = json_lines("report", shop)
    assert (report["threads"], report["bad"]) == (20, 2)
    assert [[each[key] for key in ("kind", "where", "text", "threads", "sample")] for each in report["problems"]] == [
        ["failure", "refund", "ConnectionError: the bank dropped request …", 2, "X2"],
        ["tool-error", "refund", "order … is … days old", 6, "B6"],
        ["tool-error", "track", "no such parcel", 1, "hello"],
    ]
    work = {each["name"]: each for each in (*report["nodes"], *report["tools"])}
    assert {name: (each["calls"], each["errors"]) for name, each in work.items()} == {
        "model": (43, 0),
        "tools": (22, 2),
        "track": (14, 1),
        "refund": (8, 8),
    }
    assert all(0 < each["p50"] <= each["p95"] for each in work.values())
    back = {"namespace": [], "from": "tools", "to": "model", "back": True, "count": 20, "threads": 18}
    assert [each for each in report["edges"] if each["back"]] == [back]
    assert "✗ refund · 6 times in 6 threads · see B6" in backedge("report", shop).stdout


def test_a_tool_that_raises_is_named_and_grouped_whatever_it_was_given(record):
    def weather(city: str):
        """Looks it up."""
        raise LookupError(f"no station in {city}")

    graph = StateGraph(MessagesState).add_node(ToolNode([weather])).add_edge(START, "tools").compile()
    for city in ("Porto Alegre", "Oslo"):
        asked = AIMessage("", tool_calls=[{"name": "weather", "args": {"city": city}, "id": "1"}])
        record(graph, {"messages": [asked]}, thread_id=city)
    problems = [(each["where"], each["text"], each["threads"]) for each in json_lines("report")[0]["problems"]]
    assert problems == [("weather", "LookupError: no station in …", 2)]


def test_a_routers_failure_is_its_own_and_each_retry_counts(record):
    tries = iter([0, 0, 1])
    retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=ZeroDivisionError)
    graph = StateGraph(MessagesState).add_node("fetch", lambda _: 1 / next(tries) and None, retry_policy=retry)
    graph.add_node("sort", lambda _: None).add_edge(START, "fetch").add_edge("fetch", "sort")
    record(graph.add_conditional_edges("sort", lambda state: state["kind"], [END]).compile(), {"messages": []})
    (report,) = json_lines("report")
    assert [each["where"] for each in report["problems"] if each["kind"] == "failure"] == ["the router of sort"]
    assert [(each["calls"], each["errors"]) for each in report["nodes"] if each["name"] == "fetch"] == [(3, 2)]


def test_bad_threads_are_named_by_metadata_or_by_a_check(shop, tmp_path):
    (tmp_path / "checks.py").write_text("def ok(run):\n    print('noise')\n    return run.metadata['reward']\n")
    (report,) = json_lines("report", shop, "--bad", "reward=0")
    assert report["bad"] == 8
    assert {"what": "called refund", "bad": 8, "good": 0} in report["contrast"]
    assert json_lines("report", shop, "--check", f"{tmp_path}/checks.py:ok") == [report]
    assert "The keys are: reward" in refusal("report", shop, "--bad", "rewrad=0")


def test_labels_that_mean_nothing_give_next_to_nothing(shop):
    with closing(open_database(shop)) as source:
        summary = find_threads(source)[0]
    chance = random.Random(1)
    summaries = [
        structs.replace(
            summary, tools={f"t{n}": Work(chance.randint(1, 4)) for n in range(30) if chance.random() < 0.3}
        )
        for _ in range(120)
    ]
    alarms = sum(bool(report_on((each, chance.random() < 0.5) for each in summaries).contrast) for _ in range(60))
    assert alarms <= 6  # One time in twenty is allowed for.
    planted = report_on((each, chance.random() < (0.9 if "t7" in each.tools else 0.2)) for each in summaries)
    assert [each.what for each in planted.contrast] == ["called t7"]


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("Error: flight HAT030 not available on date 2024-05-13", "flight … not available on date …"),
        ("Error: ValueError('no user ann@example.com')\n Please fix your mistakes.", "ValueError: no user …"),
        ("Traceback (most recent call last):\n  File x\nKeyError: 'sku'", "KeyError: 'sku'"),
        ('{"success": false, "message": "quota of 20 reached"}', "quota of … reached"),
        ("Error: no city called Porto Alegre", "no city called …"),
        ("Errors are values in Go.", None),
        ("Error handling in Rust: a guide", None),
        ('{"error": null, "rows": 3}', None),
        ("No error was found.", None),
    ],
)
def test_a_result_that_reports_an_error_is_reduced_to_its_cause(result, cause):
    error = error_in(result)
    assert (error and cause_of(plain_error(error), {"city": "Porto Alegre"})) == cause


def test_record_names_each_finding_once_with_its_test(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    source = """
        import os
        import pytest

        graph = chain(first).compile()
        graph.invoke({"log": []}, {"tags": ["nightly"], "metadata": {"user": 7}})
        for case in "abc":
            os.environ["PYTEST_CURRENT_TEST"] = f"test_shop.py::test_typo[{case}] (call)"
            graph.invoke({"lgo": [case]})
    """
    app = write_graph(tmp_path / "app.py", source)
    said = backedge("record", "--strict", "--", *python_command(app), status=1, fresh=True, cwd=tmp_path).stderr
    assert (said.count("dropped-key"), said.count("from test_shop.py::test_typo\n")) == (1, 1)
    assert "3 times in 3 threads" in said
    (tagged,) = json_lines("threads", "--tag", "nightly")
    line = app.read_text().splitlines().index(next(x for x in app.read_text().splitlines() if "nightly" in x)) + 1
    assert (tagged["origin"], tagged["metadata"]) == (f"app.py:{line}", {"user": 7})
    assert len(json_lines("threads", "--finding", "dropped-key")) == 3
    assert "test_shop.py::test_typo[c]" in backedge("threads", "--limit", 1).stdout
    assert "test_shop.py::test_typo[c]" in backedge("history", "last").stdout
