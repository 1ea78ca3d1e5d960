"""Which Python hosts a graph. The environments are real, and hold only LangGraph's name and version."""

import sys
import venv

import pytest

from backedge.drivers.interpreter import choose
from backedge.errors import BackedgeError
from backedge.project.targets import locate


@pytest.fixture(autouse=True)
def nothing_activated(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)


def environment(folder, langgraph="1.0.0"):
    venv.create(folder, symlinks=True)
    if langgraph:
        (packages,) = folder.glob("lib/*/site-packages")
        (packages / f"langgraph-{langgraph}.dist-info").mkdir()
        (packages / f"langgraph-{langgraph}.dist-info/METADATA").write_text(f"Name: langgraph\nVersion: {langgraph}\n")
    return str(folder / "bin" / "python")


def chosen(target, python=None):
    return choose(python, locate(str(target)))


def test_the_first_with_langgraph_is_chosen(tmp_path, monkeypatch):
    target = tmp_path / "project/src/app.py"
    environment(tmp_path / ".venv", langgraph=None)
    assert chosen(target) == sys.executable
    nearest = environment(tmp_path / "project/.venv")
    assert chosen(target) == nearest
    monkeypatch.chdir(tmp_path / "project")
    assert chosen("package.module:graph") == nearest
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / ".venv"))
    assert chosen(target) == nearest
    for name in ("CONDA_PREFIX", "VIRTUAL_ENV"):
        monkeypatch.setenv(name, str(tmp_path / name))
        assert environment(tmp_path / name) == chosen(target)
    assert chosen(target, python=nearest) == chosen(target, python=str(tmp_path / "project/.venv")) == nearest
    assert chosen("example:triage", python=nearest) == sys.executable


@pytest.mark.parametrize(("langgraph", "cause"), [(None, "has no LangGraph"), ("0.5.4", "has LangGraph 0.5.4")])
def test_an_environment_that_cannot_host_is_refused_by_name(tmp_path, langgraph, cause):
    python = environment(tmp_path / "env", langgraph)
    with pytest.raises(BackedgeError, match=f"{python} {cause}, and Backedge needs 0.6 or later"):
        chosen(tmp_path / "app.py", python)


def test_an_old_or_broken_environment_is_not_passed_over(tmp_path):
    python = environment(tmp_path / ".venv", "0.3.34")
    with pytest.raises(BackedgeError, match=r"has LangGraph 0\.3\.34"):
        chosen(tmp_path / "app.py")
    (tmp_path / ".venv/bin/python").unlink()
    (tmp_path / ".venv/bin/python").symlink_to(tmp_path / "uninstalled")
    with pytest.raises(BackedgeError, match=f"{python} cannot be run"):
        chosen(tmp_path / "app.py")


@pytest.mark.parametrize(("python", "cause"), [("no-such-python", "neither an executable"), ("true", "does not work")])
def test_what_is_no_python_is_refused(tmp_path, python, cause):
    with pytest.raises(BackedgeError, match=cause):
        chosen(tmp_path / "app.py", python)
