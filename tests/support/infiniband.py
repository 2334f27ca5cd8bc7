"""What the InfiniBand tests share."""

import shutil

import pytest

from lab.ib.cabling import HOSTS
from lab.ib.site import SEARCH_PATH
from tests.support.modules import succeed

GUID = {name: f"{guid:#018x}" for name, guid in HOSTS.items()}
STORAGE = {
    "name": "storage",
    "pkey": "0x0010",
    "ipoib": True,
    "full": [GUID["storage1"]],
    "limited": [GUID["compute1"], GUID["compute2"]],
}
OPEN_TABLES = {name: {0xFFFF} for name in (*HOSTS, "leaf1", "leaf2")}
ISOLATED_TABLES = {
    **{name: {0x7FFF} for name in OPEN_TABLES},
    "sm1": {0xFFFF},
    "storage1": {0x7FFF, 0x8010},
    "compute1": {0x7FFF, 0x0010},
    "compute2": {0x7FFF, 0x0010},
}

needs_opensm = pytest.mark.skipif(
    not all(shutil.which(tool, path=SEARCH_PATH) for tool in ("opensm", "ibsim", "smpquery")),
    reason="needs the packages opensm, ibsim-utils and infiniband-diags",
)


def snapshots(fabric, **options):
    results = {host: succeed(fabric.system(host), "opensm_facts", options) for host in ("sm1", "sm2")}
    return {host: result["ansible_facts"]["opensm_snapshot"] for host, result in results.items()}
