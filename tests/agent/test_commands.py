import json

import click
import pytest
from click.testing import CliRunner

from backedge.agent.commands import evaluate
from backedge.agent.options import agent_options
from backedge.errors import BackedgeError


def run(command, *args):
    return CliRunner().invoke(command, [str(arg) for arg in args], catch_exceptions=False)


def scorecard(*args):
    return json.loads(run(evaluate, "--json", *args).stdout)


@click.command()
@agent_options
def echo_settings(settings):
    click.echo(json.dumps(settings))


def test_the_sample_scorecard():
    card = scorecard()
    looping = {"correct": 8, "wrong": 0, "refused": 0, "abstained": 1, "retrievals": 15, "grades": 15, "rewrites": 7}
    assert (card["answerable"], card["unanswerable"], card["loop_equals_graph"]) == (8, 1, True)
    assert card["arms"] == {
        "linear": {"correct": 4, "wrong": 4, "refused": 0, "abstained": 0, "retrievals": 9, "grades": 0, "rewrites": 0},
        "loop": looping,
        "graph": looping,
    }
    assert [row["arms"]["graph"]["attempts"] for row in card["questions"]] == [1, 1, 1, 2, 2, 2, 2, 2, 2]
    assert [row["id"] for row in card["questions"] if row["arms"]["linear"]["mark"] == "correct"] == list("1238")


@pytest.mark.parametrize("flags", [["--no-rewrite"], ["--max-attempts", 1]])
def test_without_the_back_edge_the_agent_refuses_what_it_would_have_corrected(flags):
    card = scorecard(*flags)
    graph = card["arms"]["graph"]
    assert (graph["correct"], graph["refused"], graph["rewrites"], card["loop_equals_graph"]) == (3, 5, 0, True)


def test_the_text_has_a_row_for_each_question_and_fits_80_columns():
    lines = run(evaluate).stdout.splitlines()
    assert lines[8].split()[-5:] == ["correct", "correct", "×2", "correct", "×2"]
    assert "Top source right 4/8 8/8 8/8" in [" ".join(line.split()) for line in lines]
    assert max(map(len, lines)) <= 80


def test_own_documents_and_questions(tmp_path):
    (tmp_path / "tea.md").write_text("Brew tea for three minutes.")
    (tmp_path / "coffee.md").write_text("Grind coffee finely.")
    asked = [("brew tea", "tea.md"), ("grind coffee", "typo.md"), ("cocoa", "tea.md"), ("milk", None), ("tea", None)]
    questions = tmp_path / "mine.json"
    questions.write_text(json.dumps({"questions": [{"ask": ask, "expect": expect} for ask, expect in asked]}))
    result = run(evaluate, "--json", "--docs", tmp_path, "--questions", questions)
    marks = [row["arms"]["graph"]["mark"] for row in json.loads(result.stdout)["questions"]]
    assert marks == ["correct", "wrong", "refused", "abstained", "unfounded"]
    assert "question 2 expects typo.md" in result.stderr


def test_own_documents_need_their_own_questions(tmp_path):
    with pytest.raises(BackedgeError, match="--questions"):
        run(evaluate, "--docs", tmp_path)


def test_settings_hold_only_what_was_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert json.loads(run(echo_settings).stdout) == {}
    given = json.loads(run(echo_settings, "--docs", ".", "--threshold", 0, "--no-rewrite").stdout)
    assert given == {"docs": str(tmp_path.resolve()), "threshold": 0, "rewrite": False}


@pytest.mark.parametrize("flags", [["--top-k", 0], ["--threshold", 2], ["--docs", "nowhere"], ["--glossary", "."]])
def test_bad_flags_are_usage_errors(flags):
    result = run(echo_settings, *flags)
    assert result.exit_code == 2
    assert flags[0] in result.stderr
