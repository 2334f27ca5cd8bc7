import tempfile
from pathlib import Path

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window import proof
from tests.unit.window.toy_fabric import ToyFabric, leave_out_the_audit


@pytest.fixture
def toy_directory(monkeypatch):
    """In memory where there is such a place, since journals are synced at every write."""
    leave_out_the_audit(monkeypatch)
    monkeypatch.setattr(proof, "proof_lines", lambda verification, most: [])
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as directory:
        yield Path(directory)


@pytest.fixture
def toy(toy_directory):
    return ToyFabric(toy_directory)
