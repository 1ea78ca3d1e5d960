"""A project silences a finding everywhere or at one node."""

import pytest

from backedge.errors import BackedgeError
from backedge.examples import mistakes
from backedge.findings.config import project_ignores
from support import cli
from support.findings import codes, foreign, found, gives, line


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project" / "src").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project" / "src")
    return tmp_path / "project"


def two_typos():
    inner = line(mistakes.Order, first=gives(prise=1), second=gives(prise=2))
    return line(mistakes.Order, inner=inner.compile())


@pytest.mark.parametrize(
    ("entry", "left"),
    [
        ("dropped-key", []),
        ("dropped-key:first", ["second"]),
        ("dropped-key:inner/second", ["first"]),
        ("dropped-key:other/second", ["first", "second"]),
        ("lossy-type:first", ["first", "second"]),
    ],
)
def test_an_entry_silences_its_code_at_its_node(project, entry, left):
    (project / "pyproject.toml").write_text(f'[tool.backedge]\nignore = ["{entry}"]')
    assert [each.node for each in found(two_typos())] == left


def test_what_a_subgraph_hands_up_stays_silent():
    builder = line(mistakes.Order, inner=mistakes.state_bloat().compile(), after=gives())
    assert codes(found(builder)) == ["state-bloat"]
    assert found(builder, ignore=["state-bloat:crawl"]) == []


def test_an_argument_adds_to_the_config(project):
    (project / "backedge.toml").write_text('ignore = ["dropped-key:first"]')
    assert found(two_typos(), ignore=["dropped-key:second"]) == []


def test_history_honours_it(project):
    assert codes(foreign(mistakes.early_join(), project / "db")) == ["early-join"]
    (project / "backedge.toml").write_text('ignore = ["early-join:ship"]')
    assert "early-join" not in cli.backedge("history", "t", "--db", project / "db", cwd=project).stdout


def test_the_nearest_file_alone_counts(project):
    (project / "pyproject.toml").write_text('[tool.backedge]\nignore = ["lossy-type"]')
    (project / "backedge.toml").write_text('ignore = ["state-bloat"]')
    assert project_ignores() == {"state-bloat"}
    (project / "src" / "pyproject.toml").write_text('[project]\nname = "inner"')
    assert project_ignores() == set()


def test_a_file_as_an_editor_on_windows_saves_it(project):
    (project / "backedge.toml").write_bytes('\ufeffignore = [\r\n "early-join: prüfen",\r\n]\r\n'.encode())
    assert project_ignores() == {"early-join:prüfen"}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b'ignore = ["early-joins:ship"]', "Did you mean early-join?"),
        (b'ignore = ["early-join:"]', "names no node"),
        (b'ignore = "early-join"', "must be a list"),
        (b'ignored = ["early-join"]', "no setting 'ignored'"),
        (b"[tool.backedge]\nignore = []", "needs no \\[tool.backedge\\] heading"),
        (b"ignore = [early-join]", "not valid TOML.*line 1"),
        ("ignore = []".encode("utf-16"), "not UTF-8"),
        (b"#" * 1_000_001, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(project, content, advice):
    (project / "backedge.toml").write_bytes(content)
    with pytest.raises(BackedgeError, match=f"backedge.toml.*{advice}"):
        project_ignores()
