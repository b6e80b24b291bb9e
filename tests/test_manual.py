"""The manual's worked run does what it says, and its links lead somewhere."""

import re
import shlex

from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.demo import load_demo
from tests.support.runs import ROOT

STEP = re.compile(r"```sh\nbloatscope (.*)\n```\n\n```text\n([^`]*)```")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_worked_run_prints_what_the_page_shows(store):
    load_demo(store, only=["old-address"])
    steps = STEP.findall((ROOT / "docs" / "walkthrough.md").read_text())
    assert len(steps) == 3
    for words, shown in steps:
        printed = CliRunner().invoke(app, shlex.split(words)).stdout
        assert [line for line in shown.splitlines() if line not in printed] == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_has_its_page_and_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []
