"""Released journals open whole, and they and released records roll back."""

import pytest

from lab.ib.fabric import Fabric as Subnet
from lab.sim.fabric import Fabric
from lab.sim.host import SimHost
from tests.support.infiniband import ISOLATED_TABLES, OPEN_TABLES, needs_opensm
from tests.support.modules import succeed
from tests.unit.released.nodes import (
    CHANGE,
    FIXTURES,
    cm_tos,
    load,
    put_journal,
    recorded,
    replay_on_host,
    replay_on_switch,
)

UNDO = {**CHANGE, "allow_disruption": True}


def assert_opens_whole(system, prefix, journal, state):
    change = succeed(system, f"{prefix}_change_info", CHANGE)["change"]
    values = {(row["setting"], row["target"]): (row["before"], row["after"]) for row in change["records"]}
    assert (change["state"], change["damaged_lines"], values) == (state, [], recorded(journal))
    assert {row["restored"] for row in change["records"]} == {state == "rolled_back"}


def roll_back(system, prefix, name, source):
    """From a journal in that state, or from records alone."""
    if source == "records":
        result = succeed(system, f"{prefix}_rollback", {"records": load(f"{name}/records.json")})
    else:
        put_journal(system, f"{name}/{source}.journal")
        assert_opens_whole(system, prefix, f"{name}/{source}.journal", source)
        result = succeed(system, f"{prefix}_rollback", UNDO)
        assert succeed(system, f"{prefix}_change_info", CHANGE)["change"]["state"] == "rolled_back"
    assert (result["outcome"], result["changed"]) == ("restored", source != "rolled_back")


@pytest.mark.parametrize(
    ("driver", "source"),
    [
        *(("mlx5", source) for source in ("confirmed", "rolled_back")),
        *((driver, source) for driver in ("mlx5", "bnxt_en", "ice") for source in ("open", "records")),
    ],
)
def test_a_host(tmp_path, driver, source):
    host = SimHost.create(tmp_path, driver=driver)
    factory = host.state()
    if source != "rolled_back":
        replay_on_host(host, f"{driver}/open.journal")
        assert (cm_tos(host), host.model["netdevs"]["eth1"]["mtu"]) == (106, 9000)
        assert host.state()["netdevs"]["eth1"]["hw"] != factory["netdevs"]["eth1"]["hw"]
    roll_back(host.system(), "roce", driver, source)
    assert host.state() == factory


@pytest.mark.parametrize("source", ["open", "records"])
def test_a_file_that_was_made_through_a_dangling_link(tmp_path, source):
    host = SimHost.create(tmp_path)
    host.file("/etc/nccl.conf").symlink_to("site.conf")
    before = host.state()
    host.put("/etc/site.conf", "NCCL_IB_TC=106\n")
    host.put("/etc/ucx/ucx.conf", "UCX_IB_TRAFFIC_CLASS=106\n")
    roll_back(host.system(), "roce", "dangling-link", source)
    assert host.state() == before


@pytest.mark.parametrize("source", ["open", "confirmed", "rolled_back", "records"])
def test_a_switch(tmp_path, source):
    fabric = Fabric.create(tmp_path / "fabric", hosts=1)
    switch = fabric.switch()
    factory = switch.config("operational")
    if source != "rolled_back":
        replay_on_switch(switch, "nvue/open.journal" if source == "open" else "nvue/confirmed.journal")
        assert switch.config("operational") != factory
    roll_back(fabric.host("leaf1").system(), "nvue", "nvue", source)
    assert switch.config("operational") == switch.applied() == factory


def test_a_switchs_open_change_can_be_confirmed(tmp_path):
    fabric = Fabric.create(tmp_path / "fabric", hosts=1)
    switch, system = fabric.switch(), fabric.host("leaf1").system()
    replay_on_switch(switch, "nvue/open.journal")
    changed = switch.config("operational")
    put_journal(system, "nvue/open.journal")
    succeed(system, "nvue_change", {**CHANGE, "state": "confirmed"})
    fabric.advance(700)
    assert switch.config("operational") == changed


@needs_opensm
@pytest.mark.parametrize("source", ["open", "confirmed", "rolled_back", "records"])
def test_a_subnet_manager(tmp_path, source):
    original = "sm_priority 1\nsm_key 0x1111\n"
    with Subnet.build(tmp_path).running() as subnet:
        config, partitions = subnet.file("sm1", "opensm.conf"), subnet.file("sm1", "partitions.conf")
        # The salt of the digests that stand for keys in a journal.
        subnet.file("sm1", "/etc/machine-id").write_text("0" * 32 + "\n")
        config.write_text(original)
        if source != "rolled_back":
            for path in (config, partitions, subnet.file("sm1", ".opensm.conf.rdmaops-keys")):
                path.write_bytes((FIXTURES / "opensm/etc" / path.name.lstrip(".")).read_bytes())
                path.chmod(0o640 if path == config else 0o644)
        subnet.start_managers("sm1")
        assert subnet.tables() == (OPEN_TABLES if source == "rolled_back" else ISOLATED_TABLES)
        roll_back(subnet.system("sm1"), "roce", "opensm", source)
        assert (config.read_text(), partitions.exists(), subnet.tables()) == (original, False, OPEN_TABLES)
