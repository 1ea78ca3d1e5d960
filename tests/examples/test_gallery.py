"""How the examples are listed, configured and labelled."""

import json
import subprocess
import sys

import pytest

from backedge.errors import BackedgeError
from backedge.examples import factories
from backedge.examples.scripted import ScriptedModel
from backedge.project.catalogue import CATALOGUE
from support.cli import backedge, json_lines, refusal
from support.gallery import Example

SCRIPTED = ["support", "investigator", "triage", "fanout", "team", "research"]


def test_the_command_lists_every_example():
    lines = backedge("examples").stdout.splitlines()
    listed = json.loads(backedge("examples", "--json").stdout)["examples"]
    assert [each["name"] for each in listed] == list(CATALOGUE)
    for line, each in zip(lines, listed, strict=False):
        assert line.split(maxsplit=1) == [each["target"], each["summary"]]
        assert each["samples"]


def test_a_listed_sample_runs_headless():
    graph_input = json.dumps(Example("support").samples[0].input)
    *_, end = json_lines("trace", "example:support", "--input", graph_input, "--resume", '"approve"')
    assert end["status"] == "finished"
    assert "Refunded $480" in json.dumps(end["values"]["messages"][-1])


def test_showcases_import_no_langgraph():
    code = "import sys, backedge.examples.showcases; sys.exit(any(n.startswith('lang') for n in sys.modules))"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


@pytest.mark.parametrize("name", SCRIPTED)
def test_a_named_model_takes_the_scripted_ones_place_and_its_label(name, monkeypatch):
    opened = []

    def chat_model(*arguments):
        opened.append(arguments)
        return ScriptedModel(script=lambda _: 1 / 0)

    monkeypatch.setattr("backedge.agent.models.chat_model", chat_model)
    scripted, real = Example(name), Example(name, model="openai:mine", base_url="http://127.0.0.1:1/v1")
    assert scripted.showcase.badge(scripted.settings) == "scripted model"
    assert real.showcase.badge(real.settings) is None
    with pytest.raises(ZeroDivisionError):
        real.graph().invoke(real.samples[0].input)
    assert opened == [("openai:mine", "http://127.0.0.1:1/v1")]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"step": 3}, "no setting 'step'. It has: steps"),
        ({"steps": 0}, "whole number of at least 1"),
        ({"steps": True}, "whole number"),
        ({"seconds": "soon"}, "a number"),
        ({"create_agent": "yes"}, "true or false"),
        ({"model": 3}, "'model' must be text"),
        ({"model": "mine", "base_url": 3}, "'base_url' must be text"),
        ({"base_url": "http://127.0.0.1:1"}, "needs --model"),
    ],
)
def test_a_bad_setting_is_explained(settings, cause):
    with pytest.raises(BackedgeError, match=cause):
        factories.create_investigator(settings)


def test_a_bad_setting_is_a_usage_error():
    assert "max_repairs" in refusal("trace", "example:triage", "--input", "{}", "--settings", '{"max_repairs": -1}')
