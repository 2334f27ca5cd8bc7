"""The RDMA-CM and application writers."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.app_files import edit_values, read_values
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.kernel import TYPES, gid_of
from lab.sim.host import SimHost
from tests.support.cm_scenario import check_cm_writers
from tests.support.modules import fail, succeed


def cm(host):
    return [(device["ports"]["1"]["cm_mode"], device["ports"]["1"]["cm_tos"]) for device in host.model["rdma"].values()]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("cma_roce_mode", {"devices": "all", "mode": "v1"}),
        ("cma_roce_tos", {"devices": ["eth2"], "dscp": "26"}),
        ("roce_app_env", {"tos": "0x6a", "gid_index": "auto"}),
    ],
)
def test_check_apply_check_apply_rollback(host, name, args):
    system, before = host.system(), host.state()
    planned = succeed(system, name, args, check=True, diff=True)
    assert planned["changed"] and planned["diff"]["before"] != planned["diff"]["after"]
    assert (host.state(), host.writes(), host.file("/var/lib/rdmaops").exists()) == (before, [], False)
    applied = succeed(system, name, args)
    assert applied["plan"] == planned["plan"] and host.state() != before
    host.clear_writes()
    assert not succeed(system, name, args, check=True)["changed"]
    assert not succeed(system, name, args)["changed"] and host.writes() == []
    succeed(system, "roce_rollback", {"records": applied["rollback"]})
    assert host.state() == before and not host.file("/etc/ucx").exists()


def test_the_scenario_that_also_runs_on_the_real_kernel(host):
    def set_cm(mode, tos):
        with host.edit() as model:
            model["rdma"]["mlx5_0"]["ports"]["1"].update(cm_mode=TYPES[mode], cm_tos=tos)

    check_cm_writers(
        lambda name, args, check: succeed(host.system(), name, args, check=check),
        lambda: (int(cm(host)[0][0][-1]), cm(host)[0][1]),
        set_cm,
        "eth1",
    )


def test_a_leading_zero_is_not_octal_and_someone_elses_directory_stays(host):
    host.system().mkdir("/sys/kernel/config/rdma_cm/mlx5_1")
    succeed(host.system(), "cma_roce_tos", {"devices": "all", "tos": "0106"})
    assert (cm(host), host.model["cm_directories"]) == ([("RoCE v2", 106)] * 2, ["mlx5_1"])


@pytest.mark.parametrize("module", ["cma_roce_tos", "roce_app_env"])
def test_a_tos_that_looks_like_a_dscp_is_written_with_a_warning(host, module):
    assert "marks DSCP 6" in succeed(host.system(), module, {"devices": "all", "tos": 26})["warnings"][0]


def unmount_configfs(host):
    with host.edit() as model:
        model["configfs_mounted"] = False


@pytest.mark.parametrize(
    ("spoil", "args", "message"),
    [
        (None, {"dscp": 106}, "106 is a ToS: DSCP 26"),
        (None, {"tos": 256}, "out of range"),
        (None, {"tos": 106, "dscp": 24}, "make them agree"),
        (None, {"tos": 106, "devices": ["mlx5_0", "mlx5_7"]}, "'mlx5_7'"),
        (lambda host: host.refuse("mlx5_1/ports/1/default_roce_tos"), {"tos": 106}, "the kernel refused '106'"),
        (lambda host: host.ignore("mlx5_1/ports/1/default_roce_tos"), {"tos": 106}, "accepted 106 but reads back 0"),
        (lambda host: host.remove_rdma_cm(installed=True), {"tos": 106}, "modprobe rdma_cm"),
        (lambda host: host.set_root(False), {"tos": 106}, "needs root"),
        (unmount_configfs, {"tos": 106}, "mount -t configfs"),
    ],
)
def test_failures_are_clear_and_leave_nothing(host, spoil, args, message):
    if spoil:
        spoil(host)
    before = host.state()
    result = fail(host.system(), "cma_roce_tos", {"devices": "all", **args})
    assert result["msg"].startswith("host1: ") and message in result["msg"]
    assert host.state() == before


def test_v1_is_refused_on_a_v2_only_device_even_in_check_mode(tmp_path):
    host = SimHost.create(tmp_path, driver="ice")
    assert "only RoCE v2" in fail(host.system(), "cma_roce_mode", {"devices": "all", "mode": 1}, check=True)["msg"]


def test_a_record_cannot_point_outside_configfs(host):
    (record,) = succeed(host.system(), "cma_roce_tos", {"devices": "mlx5_0", "tos": 106})["rollback"]
    result = fail(host.system(), "roce_rollback", {"records": [{**record, "change_id": "X", "target": "../../1"}]})
    assert "not an RDMA port" in result["msg"]


@pytest.mark.parametrize(
    ("application", "text", "edited"),
    [
        ("nccl", "", "NCCL_IB_TC=106\n"),
        ("nccl", "NCCL_DEBUG=INFO", "NCCL_DEBUG=INFO\nNCCL_IB_TC=106\n"),
        (
            "nccl",
            "#NCCL_IB_TC=1\n NCCL_IB_TC=2\nNCCL_IB_TC_X=3\n",
            "#NCCL_IB_TC=1\n NCCL_IB_TC=2\nNCCL_IB_TC_X=3\nNCCL_IB_TC=106\n",
        ),
        ("nccl", "NCCL_IB_TC=26\r\nA=1\r\nNCCL_IB_TC=0\r\n", "NCCL_IB_TC=106\r\nA=1\r\nNCCL_IB_TC=106\r\n"),
        ("ucx", "UCX_IB_TRAFFIC_CLASS = 106 ; ours\n", "UCX_IB_TRAFFIC_CLASS = 106 ; ours\n"),
        (
            "ucx",
            "UCX_A=1\n UCX_IB_TRAFFIC_CLASS=106\n",
            "UCX_A=1\n UCX_IB_TRAFFIC_CLASS=106\nUCX_IB_TRAFFIC_CLASS=106\n",
        ),
        ("nccl", "A=1\r\nB=2", "A=1\r\nB=2\r\nNCCL_IB_TC=106\r\n"),
        ("nccl", "\ufeffNCCL_IB_TC=26\n", "NCCL_IB_TC=106\n"),
        ("nccl", "\ufeff# site\n", "\ufeff# site\nNCCL_IB_TC=106\n"),
        ("ucx", "\ufeff[Arm]\nCPU vendor=Arm\n", "\ufeffUCX_IB_TRAFFIC_CLASS=106\n[Arm]\nCPU vendor=Arm\n"),
        ("ucx", " [Arm]\nCPU vendor=Arm\n", "UCX_IB_TRAFFIC_CLASS=106\n[Arm]\nCPU vendor=Arm\n"),
        ("ucx", "[site]\nUCX_IB_TRAFFIC_CLASS=0\n", "[site]\nUCX_IB_TRAFFIC_CLASS=106\n"),
        (
            "ucx",
            "# top\n[Arm]\nCPU vendor=Arm\nUCX_IB_TRAFFIC_CLASS=0\n",
            "# top\nUCX_IB_TRAFFIC_CLASS=106\n[Arm]\nCPU vendor=Arm\nUCX_IB_TRAFFIC_CLASS=0\n",
        ),
    ],
)
def test_edits_leave_other_lines_alone(application, text, edited):
    name = {"nccl": "NCCL_IB_TC", "ucx": "UCX_IB_TRAFFIC_CLASS"}[application]
    assert edit_values(application, text, {name: "106"}) == edited
    assert read_values(application, edited)[name] == "106"


def test_a_pin_stays_until_its_removal_is_asked_for(host):
    host.put("/etc/nccl.conf", b"# caf\xe9\nNCCL_IB_GID_INDEX=1\n", 0o640)
    succeed(host.system(), "roce_app_env", {"dscp": 26, "applications": "nccl"})
    conf = host.file("/etc/nccl.conf")
    assert conf.read_bytes() == b"# caf\xe9\nNCCL_IB_GID_INDEX=1\nNCCL_IB_TC=106\n"
    succeed(host.system(), "roce_app_env", {"state": "absent"})
    assert (conf.read_bytes(), conf.stat().st_mode & 0o777) == (b"# caf\xe9\n", 0o640)
    assert not host.file("/etc/ucx").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"gid_index": 1}, "only the link-local"),
        ({"gid_index": 2}, "none is RoCE v2"),
        ({"gid_index": 3}, "mlx5_1/1: slot 3 is empty"),
        ({"gid_index": "auto"}, "3 on mlx5_0/1, 4 on mlx5_1/1"),
        ({"gid_index": "three"}, "a number, auto or absent"),
        ({"tos": 106, "applications": ["mpi"]}, "give one of nccl, ucx"),
        ({"tos": 106, "nccl_file": "nccl.conf"}, "not an absolute path"),
        ({"tos": 106, "state": "absent"}, "leave out tos"),
        ({}, "nothing to set"),
    ],
)
def test_app_env_refusals(host, args, message):
    with host.edit() as model:
        model["rdma"]["mlx5_1"]["ports"]["1"]["gids"] = {"4": [gid_of("192.0.2.26"), "RoCE v2", "eth2"]}
    assert message in fail(host.system(), "roce_app_env", args)["msg"]
    assert host.writes() == []


@pytest.mark.parametrize(
    ("version", "pin", "warning"),
    [("2.21.5", 3, "chooses its own GID"), ("2.9.9", "absent", "uses GID index 0"), ("2.18.3", 3, None)],
)
def test_warnings_about_pins(host, version, pin, warning):
    host.install_nccl(version)
    warnings = succeed(host.system(), "roce_app_env", {"gid_index": pin})["warnings"]
    assert [warning in text for text in warnings] == ([True] if warning else [])


def test_a_users_own_file_is_named_when_it_outranks_ours(host):
    host.put("/root/.nccl.conf", "NCCL_IB_TC=0\n")
    assert "NCCL_IB_TC=0 in /root/.nccl.conf" in succeed(host.system(), "roce_app_env", {"tos": 106})["warnings"][0]


def test_the_file_being_written_is_not_said_to_outrank_itself(host):
    host.put("/root/.nccl.conf", "NCCL_IB_TC=0\n")
    assert succeed(host.system(), "roce_app_env", {"tos": 106, "nccl_file": "/root/.nccl.conf"})["warnings"] == []


def test_an_unreadable_home_does_not_stop_the_write(host):
    host.file("/root/.nccl.conf").mkdir(parents=True)
    assert succeed(host.system(), "roce_app_env", {"tos": 106})["changed"]


@pytest.mark.parametrize("content", ["NCCL_DEBUG=WARN\r\n".encode("utf-16"), b"NCCL_IB_TC=0\rNCCL_DEBUG=WARN\r"])
def test_a_file_that_nccl_cannot_read_is_not_edited(host, content):
    host.put("/etc/nccl.conf", content)
    assert "save it as UTF-8" in fail(host.system(), "roce_app_env", {"tos": 106})["msg"]
    assert host.writes() == []
