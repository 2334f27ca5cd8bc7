"""The qualify playbook on real kernels, judged by the distribution's own tools."""

import json
import re

import pytest

from lab.kernel.inventory import ADDRESSES, GUESTS
from lab.kernel.lab import open_window
from lab.kernel.state import fabric_state
from tests.support.bundles import replay

pytestmark = pytest.mark.slow


def results(lab):
    (directory,) = lab.evidence.glob("qualify-*")
    checks = json.loads((directory / "qualify.json").read_text())["checks"]
    verdicts = {(node, found["name"]): found["verdict"] for node in checks for found in checks[node]}
    return verdicts, directory / "bundle.json"


def test_qualify_passes_leaves_the_guests_as_they_were_and_its_bundle_replays(lab):
    before = fabric_state(lab)
    identity = "cat /sys/class/net/*/address /sys/class/infiniband/*/node_guid 2>/dev/null; true"
    private = {word for guest in GUESTS for word in lab.ssh(guest, identity).split() if word.strip("0:")}

    run = lab.playbook("qualify", **open_window())

    assert "Qualification passed" in run.output and fabric_state(lab) == before
    verdicts, bundle = results(lab)
    for name in ("dead-man timer", "rollback", "the profile", "put back"):
        assert [verdicts[guest, name] for guest in GUESTS] == ["held"] * 3
    assert verdicts["host1", "nic.flow_control on eth1 (PFC)"] == "held"
    assert verdicts["the pair", "traffic proves the profile"] == "held"
    assert verdicts["the pair", "a capture on the RDMA device"] == "unknown"
    assert replay(bundle) == 4 * len(GUESTS)
    words = {*GUESTS, *ADDRESSES.values(), "c000:020a", *private}
    assert private and re.findall("|".join(map(re.escape, words)), bundle.read_text()) == []


def test_qualify_names_a_nic_that_ignores_pfc_writes(lab):
    lab.ssh("host2", "echo pfc > /sys/module/labnic/parameters/ignore")
    before = fabric_state(lab)

    run = lab.playbook("qualify", "--limit", "host1,host2", check=False, **open_window())

    assert run.returncode != 0 and fabric_state(lab) == before
    assert re.search(r"Qualification FAILED on host2: .*\(PFC\).*Every node is back as it was", run.output)
    verdicts, bundle = results(lab)
    assert [verdicts[host, "nic.flow_control on eth1 (PFC)"] for host in ("host1", "host2")] == ["held", "failed"]
    assert replay(bundle) == 8
