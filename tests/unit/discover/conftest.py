import json

import pytest

from tests.support.snapshots import healthy_fabric, node_files


@pytest.fixture(scope="session")
def saved_at_dscp_40(tmp_path_factory):
    fabric = healthy_fabric(tmp_path_factory.mktemp("dscp40"), {"dscp": 40, "priority": 5}, hosts=4)
    return json.dumps(node_files(fabric))


@pytest.fixture
def nodes(saved_at_dscp_40):
    """Four hosts and a leaf at DSCP 40 and priority 5, read with the default profile."""
    return json.loads(saved_at_dscp_40)
