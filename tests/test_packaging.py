"""The package as users install it: outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ["backedge", "agent", "corpus", "examples", "tui"]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", source.parent, source)
    return next(source.parent.glob("*.whl"))


def git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("form", [wheel, pytest.param(git_url, marks=pytest.mark.installs)])
def test_an_install_is_whole_and_runs(form, source, tmp_path):
    expected = {
        file.relative_to(source / "backedge" if package == "backedge" else source)
        for package in PACKAGES
        for file in (source / package).rglob("*")
        if file.is_file()
    }
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    (site,) = environment.glob("lib/*/site-packages")
    # The dependencies are lent by path, so that no network is needed. That leaves out this checkout's editable hook.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--ignore-installed"]
    run(environment / "bin/python", "-m", "pip", "install", *options, form(source), cwd=tmp_path)

    assert {entry.name for entry in site.iterdir() if entry.is_dir() and entry.suffix != ".dist-info"} == {"backedge"}
    assert {
        file.relative_to(site / "backedge") for file in (site / "backedge").rglob("*") if file.is_file()
    } == expected
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    answer = run(environment / "bin/backedge", "ask", "factory reset procedure", "--json", cwd=tmp_path, env=variables)
    assert json.loads(answer)["sources"][0] == "manual.md"
