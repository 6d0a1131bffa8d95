import io
import os
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from tradebrief.cli.main import main

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=1000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

os.environ.pop("TRADEBRIEF_CONFIG", None)  # A developer's own config would change every command.
if sys.platform == "darwin":  # faiss and torch each bring an OpenMP runtime: see docs/install.md.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """Mark the tests that need torch, a browser or Redis, which `make quick` leaves out."""
    for item in items:
        cache = item.callspec.params.get("cache") if hasattr(item, "callspec") else None
        if (
            item.path.name == "test_embedder.py"
            or {"tab", "redis_url"} & set(item.fixturenames)
            or cache == "redis"
        ):
            item.add_marker(pytest.mark.heavy)


@pytest.fixture
def save(tmp_path):
    """Save text or bytes unchanged, and return the path. The default name gives a symbol."""

    def write(content, name="ETH_USD-1h.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process: `cli("count", path, stdin=b"...")`."""

    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Done(status, *capsys.readouterr())

    return run
