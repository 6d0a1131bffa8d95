"""The file that `--html` names."""

from pathlib import Path

from tradebrief.data.errors import InputError


def check_page(page: Path | None, source: str) -> None:
    """Refuse, before any work, a place where the page must not go."""
    if str(page) == "-":
        raise InputError("--html", "standard output is in use; name a file for the page")
    if page and page.exists() and source != "-" and page.samefile(source):
        raise InputError("--html", "names the input itself; give the page a file of its own")


def write_page(page: Path, html: str) -> None:
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_bytes(html.encode())
