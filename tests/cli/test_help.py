import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from backedge import cli
from backedge.base.paths import default_store
from backedge.cli.commands import COMMANDS, example
from support.cli import backedge


def offered(line):
    *words, typed = line.split(" ")
    items = ShellComplete(cli.backedge, {}, "backedge", "").get_completions(words, typed)
    return ["<file>" if item.type == "file" else item.value for item in items]


def store_thread(name, *options):
    backedge("trace", "example:fanout", "--input", '{"domain": "a.example"}', "--thread", name, *options)


def test_help_lists_each_command_with_an_example_and_the_agents_last():
    text = backedge("--help").stdout
    assert re.findall(r"^  (\w+)  .*\n +\$ backedge \1\b", text, re.M) == list(COMMANDS)
    assert re.findall(r"^(\w.*):$", text, re.M)[-1] == "The bundled agent"
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_takes_the_example_that_its_help_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "handbook").mkdir()
    root = click.Context(cli.backedge)
    command = cli.backedge.get_command(root, name)
    assert example(name) in command.get_help(command.make_context(name, shlex.split(example(name))[2:], root))


def test_tab_offers_commands_options_and_files():
    assert offered("") == list(COMMANDS)
    assert offered("rep") == ["report", "replay"]
    assert offered("show --st") == ["--step"]
    assert offered("open ") == offered("run ") == offered("history --db ") == offered("record -- python ") == ["<file>"]


def test_tab_offers_the_threads_of_the_database_that_is_named(tmp_path):
    db = tmp_path / "other.db"
    store_thread("order-1")
    store_thread("order-2; echo")
    store_thread("other-1", "--db", str(db))
    assert offered("history ") == ["last", "order-1"]
    assert offered("show o") == ["<file>", "order-1"]
    assert offered(f"calls --db {db} o") == offered(f"open {db} --thread o") == ["other-1"]
    assert offered(f"replay {db} --thread o") == ["other-1"]


def test_tab_creates_nothing_and_passes_over_a_bad_file(tmp_path):
    (tmp_path / "bad.db").write_text("not a database")
    assert offered("history ") == offered(f"history --db {tmp_path}/bad.db ") == []
    assert not default_store().exists()


def test_bash_completes_a_thread():
    store_thread("order-1")
    script = """
        eval "$(backedge completion bash)"
        COMP_WORDS=(backedge history or) COMP_CWORD=2
        _backedge_completion backedge
        echo "${COMPREPLY[@]}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("order-1\n", "")
