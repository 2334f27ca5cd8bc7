import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def directory():
    """In memory where there is such a place, since journals are synced at every write."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as name:
        yield Path(name)
