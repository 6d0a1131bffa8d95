"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tradebrief.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)")


def read(page):
    return page.read_text(encoding="utf-8")


def script(text):
    """A page's Python as one script, each line at its number in the page."""
    code = ""
    for block in _BLOCK.finditer(text):
        if block[2] == "python" and not block[1]:
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n")) + block[3]
    return code


def prose(page):
    return _BLOCK.sub("", read(page))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_only_python_that_is_not_excused_is_run():
    text = "<!-- not run: why -->\n```python\na\n```\n```sh\nb\n```\n```python\nc\n```\n"
    assert script(text) == "\n" * 8 + "c\n"


@pytest.mark.parametrize("page", [p for p in PAGES if script(read(p))], ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    # In a process of its own, since an example may set OpenTelemetry's global providers.
    file, folder = tmp_path / f"{page.stem}_page.py", tmp_path / "empty"
    file.write_text(script(read(page)), encoding="utf-8")
    folder.mkdir()
    done = subprocess.run(
        [sys.executable, file],
        cwd=folder,
        env={**os.environ, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in _LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_command():
    rows = [f"(docs/{page.name}) |" for page in PAGES[1:]] + [f"| `{name}` |" for name in COMMANDS]
    assert [row for row in rows if row not in read(README)] == []
