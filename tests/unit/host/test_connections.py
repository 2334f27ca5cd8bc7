"""Connections keep the ToS that they were opened with, so whatever changes it lists them."""

import json

import pytest

from lab.sim.fabric import Fabric
from tests.support.modules import fail, succeed
from tests.support.window import Killed, controller_of

TOS = {"devices": "mlx5_0", "tos": 106, "change_id": "CHG1"}


def kinds(result):
    return [(item["target"], item["kind"], item["count"]) for item in result["live_connections"]]


@pytest.mark.parametrize(
    ("owner", "pid", "kind", "remedy"),
    [
        ("nvme_rdma", None, "NVMe", "nvme reset"),
        ("[nvme_rdma]", None, "NVMe", "nvme reset"),
        ("nvmet_rdma", None, "NVMe", "on the client"),
        ("rpcrdma", None, "NFS", "unmount every mount of that server"),
        ("ib_iser", None, "iSER", "iscsiadm"),
        ("ko2iblnd", None, "Lustre", "lustre_rmmod"),
        ("beegfs", None, "other", "2 of the kernel's beegfs on mlx5_0/1"),
        ("rpcrdma", 99, "other", "2 of rpcrdma, pid 99 on mlx5_0/1"),
    ],
)
def test_each_kind_is_named_with_its_remedy(host, owner, pid, kind, remedy):
    for device in ("mlx5_0", "mlx5_0", "mlx5_1"):
        host.connect(owner, device, pid=pid)
    for check in (True, False):
        result = succeed(host.system(), "cma_roce_tos", TOS, check=check)
        assert kinds(result) == [("mlx5_0/1", kind, 2)]
        (warning,) = result["warnings"]
        assert warning.startswith(f"host1: {kind} connections") and remedy in warning
        assert "to 198.51.100.10)" in warning
    again = succeed(host.system(), "cma_roce_tos", {"devices": "mlx5_0", "tos": 106})
    assert (kinds(again), again.get("warnings", [])) == ([], [])


def test_a_librarys_class_concerns_programs_only_and_a_forced_class_all(tmp_path):
    host = Fabric.create(tmp_path, driver="mlx5_ofed").host("host1")
    host.connect("nvme_rdma")
    with host.edit() as model:
        model["rdma"]["mlx5_0"]["protection_domains"].append({"pid": 7, "comm": "osu_bw"})
    program = ("mlx5_0/1", "other", None)
    assert kinds(succeed(host.system(), "roce_app_env", {"tos": 106})) == [program]
    assert kinds(succeed(host.system(), "roce_app_env", {"gid_index": "auto"})) == []
    forced = succeed(host.system(), "roce_traffic_class", {"devices": "all", "tos": 106})
    assert kinds(forced) == [("mlx5_0/1", "NVMe", 1), program]


def test_connections_that_cannot_be_listed_are_not_taken_for_none(host):
    host.remove_tools("rdma")
    result = succeed(host.system(), "cma_roce_tos", TOS)
    assert kinds(result) == [("", "unknown", None)] and "could not be listed on host1" in result["warnings"][0]


def test_a_rollback_lists_them_from_the_console_and_when_it_fails_in_part(host):
    succeed(host.system(), "cma_roce_tos", {**TOS, "devices": "all", "confirm_timeout": 600})
    host.connect("rpcrdma")
    assert "warning: NFS connections opened since the change" in host.rdmaops("rollback", "CHG1", "--check")[1]
    host.refuse("mlx5_1/ports/1/default_roce_tos")
    assert kinds(fail(host.system(), "roce_rollback", {"change_id": "CHG1"})) == [("mlx5_0/1", "NFS", 1)]


@pytest.fixture
def site(tmp_path):
    fabric = Fabric.create(tmp_path, hosts=2)
    for name, owner in (("host1", "nvme_rdma"), ("host2", "nvme_rdma"), ("host2", "ko2iblnd")):
        fabric.host(name).connect(owner)
    site = controller_of(fabric)
    site.common["roce_host_settings"] = {"allow_active_qps": True}
    return site


def said(played, words):
    return [line for line in played.lines if line.startswith(f"  warning: {words}")]


def test_a_window_and_its_rollback_list_them_in_the_plan_and_at_the_end(site):
    played = site.play("change_window")
    assert played.outcome == "confirmed"
    in_plan, at_the_end = said(played, "NVMe connections opened before")
    assert in_plan == at_the_end and "host1 (1 on mlx5_0/1 to 198.51.100.10), host2 (1 on" in in_plan
    assert ["host1" in line for line in said(played, "Lustre")] == [False, False]
    assert kinds(played.ending.record["nodes"]["host2"]) == [("mlx5_0/1", "NVMe", 1), ("mlx5_0/1", "Lustre", 1)]
    assert list(json.loads(played.run.path("plan.json").read_text())["live_connections"]) == ["host1", "host2"]

    other_mtu = site.play("change_window", check=True, roce_change_id="MTU", roce_profile={"mtu": 4200})
    assert "nic.mtu" in other_mtu.text and "connections" not in other_mtu.text

    undone = site.play("rollback")
    assert undone.outcome == "rolled_back" and len(said(undone, "NVMe connections opened since")) == 2


def test_a_window_that_undoes_itself_closes_with_those_opened_since(site):
    site.failing_hooks = {"proof"}
    played = site.play("change_window", roce_hooks={"before_confirm": "proof"})
    assert played.outcome == "rolled_back"
    warnings = [text.partition(" the change")[0] for text in played.ending.record["warnings"] if "connections" in text]
    assert warnings == ["NVMe connections opened since", "Lustre connections opened since"]


def test_a_resumed_window_lists_them_although_the_tos_is_written(site):
    def die():
        raise Killed

    site.before["persist", "host1"] = die
    assert site.play("change_window").ending is None
    played = site.play("change_window")
    assert played.outcome == "confirmed" and len(said(played, "NVMe connections opened before")) == 2
