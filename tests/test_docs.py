import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))


def test_the_reference_is_current():
    command = [sys.executable, "-X", "utf8", ROOT / "scripts/reference.py"]
    written = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == written, "Run `make docs`."


def test_the_findings_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts/findings.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["current_page"](), "Run `make docs`."


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []
