"""The manual: its generated pages, its links, and the commands that it shows."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import warm
from support.sandboxes import need_sandbox
from support.terminal import Terminal

ROOT = Path(__file__).parent.parent
README, TOUR = ROOT / "README.md", ROOT / "docs/tour.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
PACKAGES = ("backedge", "tui", "agent", "corpus", "examples")
RECORD = "backedge record --out runs.db -- python app.py"
VARYING = re.compile(r"\b[0-9a-f]{8}(-[0-9a-f-]{27})?\b|<?\b[\d.]+ m?s\b|\S*/examples/|\d{4}-\d\d-\d\d \d\d:\d\d")
"""Ids, durations, the examples' folder and times."""


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"^```.*?^```", "", read(page), flags=re.M | re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def output_of(command):
    program, *arguments = shlex.split(command)
    start = warm.python_command(warm.__file__, "backedge") if program == "backedge" else [program]
    return subprocess.run([*start, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def is_as_shown(output, shown):
    """In a page, a line of `…` stands for any lines."""
    output, shown = (re.sub(" +", " ", VARYING.sub("*", text)) for text in (output, shown))
    return re.fullmatch(r"(?:.*\n)*?".join(map(re.escape, re.split(r"^…\n", shown, flags=re.M))), output)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The folder in which the manual's commands are run."""
    (folder := tmp_path / "shop").mkdir()
    shutil.copy(ROOT / "docs/app.py", folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    monkeypatch.setenv("COLUMNS", "120")


def test_the_reference_is_current():
    command = [sys.executable, "-X", "utf8", ROOT / "scripts/reference.py"]
    written = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert read(ROOT / "docs/reference.md") == written, "Run `make docs`."


def test_the_findings_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts/findings.py"))
    assert read(script["PAGE"]) == script["current_page"](), "Run `make docs`."


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", read(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_pages_that_the_code_names_exist():
    sources = (file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))
    links = {link for file in sources for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", read(file))}
    assert links
    assert [link for link in links if not leads_somewhere(link, README)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in read(README)] == []


def test_the_architecture_names_every_package():
    text = read(ROOT / "docs/architecture.md")
    parts = [f"`backedge/{file.parent.name}`" for file in ROOT.glob("backedge/*/__init__.py")]
    parts += [f"`{file.parent.name}`" for file in ROOT.glob("backedge/probe/*/__init__.py")]
    assert [part for part in parts if part not in text] == []


@pytest.mark.parametrize(
    "page", [page for page in (README, *PAGES) if blocks(page, "console")], ids=lambda page: page.name
)
def test_commands_print_what_a_page_shows(page, shop):
    session = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)
    if any("replay" in command for command, _ in session):
        need_sandbox()
    if session[0][0] != RECORD and any(re.search(r"runs\.db|\blast\b", command) for command, _ in session):
        output_of(RECORD)
    for command, shown in session:
        output = output_of(command)
        assert is_as_shown(output, shown), f"$ {command}\n{output}"


def screens():
    lines = (line for page in (README, TOUR) for block in blocks(page, "sh") for line in block.splitlines())
    commands = {tuple(shlex.split(line, comments=True)) for line in lines if line != RECORD}
    return sorted(command[1:] for command in commands if command[0] == "backedge")


@pytest.mark.parametrize("arguments", screens(), ids=" ".join)
def test_the_screens_of_the_readme_and_the_tour_open(arguments, shop):
    with Terminal(*arguments, size=(120, 40)) as terminal:
        terminal.expect("3,750" if "exec" in arguments else "START")
        terminal.send("\x11")
        assert terminal.wait() == 0


def test_the_sample_tests_pass(shop):
    output_of(RECORD)
    (sample,) = blocks(ROOT / "docs/testing.md", "python")
    Path("test_shop.py").write_text(sample)
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
