import contextlib

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm import activation
from lab.ib.fabric import Fabric


@pytest.fixture
def make_fabric(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(flavour="debian", config=None, managers=("sm1", "sm2")):
            fabric = stack.enter_context(Fabric.build(tmp_path / "lab", flavour).running())
            for host in managers:
                if config is not None:
                    fabric.file(host, "opensm.conf").write_text(config)
                fabric.start_managers(host)
            return fabric

        yield make


@pytest.fixture
def impatient(monkeypatch):
    """For waits that are meant to run out."""
    monkeypatch.setattr(activation, "SETTLE_SECONDS", 3)
