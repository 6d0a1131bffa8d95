import os
import shutil
from pathlib import Path

import pytest

# These batches are small, and torch's threads only fight the other test processes for cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

HERE = Path(__file__).parent


@pytest.fixture
def write(tmp_path):
    """Write files into a fresh folder, and return the folder."""

    def run(files):
        for name, content in files.items():
            path = tmp_path / "docs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "docs"

    return run


@pytest.fixture
def documents(tmp_path):
    return shutil.copytree(HERE / "documents", tmp_path / "docs")


@pytest.fixture
def store(tmp_path):
    """A copy of the store that format version 1 made from `documents`. Never regenerate it."""
    return shutil.copytree(HERE / "store_v1", tmp_path / "store")
