"""`stats`, `measure`, `spread` and the gate of `eval`."""

import ast
import json
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from click.testing import CliRunner
from langsmith.utils import get_env_var
from packaging.utils import canonicalize_name

from backedge import corpus
from backedge.agent.commands import evaluate, spread, stats
from backedge.agent.costs import SHARED_PACKAGES, lines_of_code
from support.cli import backedge, json_lines


def run(command, *args):
    return CliRunner().invoke(command, args, catch_exceptions=False)


@pytest.mark.parametrize(("share", "status"), [("0.44", 0), ("44", 0), ("45%", 1), ("1", 1), ("nan", 2), ("101", 2)])
def test_fail_under(share, status):
    assert run(evaluate, "--no-rewrite", "--fail-under", share).exit_code == status  # Four of nine are right.


def test_spread_with_no_model_says_what_is_missing():
    lines = run(spread, "factory reset", "--runs", "3").stdout.splitlines()
    assert ["deterministic", "3", "0", "0", "100%"] in [line.split() for line in lines]
    assert "--model" in lines[-1]


def test_stats_counts_each_question_once():
    assert "No finished run" in run(stats).stdout
    backedge("ask", "Do zebras like zebra food?", "--thread", "a")
    backedge("ask", "zebra", "--thread", "a")
    backedge("ask", "mount sideways", "--review", stdin="veto\n")
    backedge("ask", "factory reset")
    found = json.loads(run(stats, "--json").stdout)
    assert [found[key] for key in ("runs", "abstain_rate", "veto_rate", "retry_rate")] == [4, 0.5, 0.25, 0.25]
    assert sum(period["runs"] for period in found["periods"]) == 4
    assert found["missing_terms"] == [{"term": "zebras", "runs": 2}, {"term": "food", "runs": 1}]
    assert "All 4 50% 25% 25%" in " ".join(run(stats, "--by", "week").stdout.split())


@pytest.mark.parametrize("tracing", [False, True])
def test_measure(monkeypatch, request, tracing):
    monkeypatch.setenv("LANGSMITH_TRACING", str(tracing).lower())
    get_env_var.cache_clear()
    request.addfinalizer(get_env_var.cache_clear)
    (found,) = json_lines("measure")
    linear, loop, graph = found["arms"].values()
    assert linear["lines"] < loop["lines"] < graph["lines"]
    assert 0 < loop["packages"] < graph["packages"]
    assert 0 < loop["install_bytes"] < graph["install_bytes"]
    assert found["langsmith_tracing"] is tracing


def test_only_code_counts_as_lines():
    def three_lines():
        """Not this."""
        import os

        # Nor this.
        here = os.curdir
        return here, here

    assert lines_of_code(three_lines) == 3


def test_measure_knows_every_package_that_the_shared_parts_import():
    trees = [ast.parse(path.read_text()) for path in Path(corpus.__file__).parent.glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {(getattr(node, "module", None) or node.names[0].name).split(".")[0] for node in nodes}
    modules -= {*sys.stdlib_module_names, "backedge", "sentence_transformers", "transformers"}
    modules -= {"huggingface_hub", "onnxruntime", "tokenizers", "tqdm"}
    owners = packages_distributions()
    assert {canonicalize_name(owners[module][0]) for module in modules} <= set(SHARED_PACKAGES)
