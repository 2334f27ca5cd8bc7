"""opensm_config and opensm_service, against real opensm."""

import json
import re
import shutil

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import FabricError
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm import activation
from ansible_collections.rdmaops.fabric.plugins.module_utils._opensm.build import Build
from lab.ib.fabric import Fabric
from lab.ib.site import wait_for
from tests.support.infiniband import GUID, needs_opensm
from tests.support.modules import fail, succeed

pytestmark = needs_opensm
KEY = "0x1a2b3c4d5e6f7081"


@pytest.fixture
def idle(tmp_path):
    """A host on which opensm is installed and has never run."""
    fabric = Fabric.build(tmp_path)
    shutil.rmtree(fabric.file("sm1", "/sys/class/infiniband/ibsim0"))
    return fabric


def priority_of(fabric, host):
    return int(re.search(r"priority (\d+)", fabric.site.run(host, ["sminfo", "-D", "0"])[1])[1])


def test_comments_and_other_lines_are_kept(idle):
    file = idle.file("sm1", "opensm.conf")
    file.write_bytes(
        b"# caf\xe9\r\n\r\nsm_priority\t1 # was 0\r\nlmc 0x1\r\nqos TRUE\r\nsm_priority 2\r\nsubnet_timeout 19"
    )
    options = {"lmc": "1", "qos": None, "force_log_flush": "yes", "console": False}
    arguments = {"priority": "010", "log_max_size": "1G", "routing_engine": ["FTree", "updn"], "options": options}
    result = succeed(idle.system("sm1"), "opensm_config", arguments)
    assert (result["action"], result["warnings"]) == ("none", [])
    assert file.read_bytes() == (
        b"# caf\xe9\r\n\r\nsm_priority\t10 # was 0\r\nlmc 0x1\r\n# qos TRUE\r\nsm_priority 10\r\nsubnet_timeout 19\r\n"
        b"force_log_flush TRUE\r\nconsole off\r\nrouting_engine ftree,updn\r\nlog_max_size 1024\r\n"
    )
    assert not succeed(idle.system("sm1"), "opensm_config", arguments)["changed"]


def test_third_party_files_change_in_one_line(idle, reference):
    for sample in sorted((reference / "opensm-samples").glob("*.opensm.conf")):
        file = shutil.copyfile(sample, idle.file("sm1", "opensm.conf"))
        succeed(idle.system("sm1"), "opensm_config", {"priority": 9})
        assert set(file.read_text().splitlines()) - set(sample.read_text().splitlines()) == {"sm_priority 9"}
        assert len(set(sample.read_text().splitlines()) - set(file.read_text().splitlines())) <= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"priority": 16}, "16 is out of range"),
        ({"virt_enabled": 2}, "NVIDIA's build"),
        ({"options": {"virt_enabled": 2}}, "NVIDIA's build"),
        ({"routing_engine": "ar_updn"}, "fall back to minhop"),
        ({"options": {"sm_prioirty": 1}}, "did you mean sm_priority"),
        ({"options": {"qos": "maybe"}}, "neither true nor false"),
        ({"options": {"subnet_timeout": 300}}, "out of range"),
        ({"options": {"part_enforce": "all"}}, "Invalid Cached Option"),
        ({"options": {"max_wire_smps": 0}}, "as 2147483647"),
        ({"options": {"log_prefix": "a\nsm_priority 15"}}, "not one line"),
        ({"options": {"log_prefix": "a # b"}}, "misread"),
        ({"options": {"log_prefix": "x" * 1100}}, "misread"),
        ({"options": {"lmc\nsm_priority": 1}}, "no option"),
        ({"priority": 1, "options": {"sm_priority": 2}}, "given twice"),
        ({"keys": {"sm_key": "hunter2"}}, "not a 64-bit number"),
        ({"priority": 1, "path": "/etc/nowhere/opensm.conf"}, "does not exist"),
    ],
)
def test_what_opensm_would_ignore_or_misread_is_refused(idle, arguments, message):
    assert message in fail(idle.system("sm1"), "opensm_config", arguments)["msg"]
    assert not list(idle.file("sm1", "").iterdir())


def test_lines_that_were_already_wrong_are_only_reported(idle):
    idle.file("sm1", "opensm.conf").write_text("virt_enabled 2\nqos true\n")
    (warning,) = succeed(idle.system("sm1"), "opensm_config", {"priority": 1})["warnings"]
    assert '"virt_enabled"' in warning and "qos true means FALSE" in warning


def test_keys_stay_out_of_results_and_journals_and_are_restored(idle):
    sm1, file = idle.system("sm1"), idle.file("sm1", "opensm.conf")
    original = f"sm_key {KEY}\n#m_key 0x5555aaaa\n"
    file.write_text(original)
    results = [
        succeed(sm1, "opensm_config", {"keys": {"sm_key": "0x99887766"}, "change_id": "CHG1"}, diff=True),
        succeed(sm1, "roce_change_info"),
        succeed(sm1, "opensm_facts"),
    ]
    assert "sm_key 0x0000000099887766" in file.read_text() and file.stat().st_mode & 0o007 == 0
    results.append(succeed(sm1, "roce_rollback", {"change_id": "CHG1"}, diff=True))
    journals = [path.read_text() for path in idle.file("sm1", "/var/lib/rdmaops").rglob("*") if path.is_file()]
    assert not re.search(f"{KEY[2:]}|5555aaaa|99887766", json.dumps([results, journals]))
    assert file.read_text() == original


def test_a_reload_is_enough_both_ways(make_fabric):
    fabric = make_fabric(config="# site\n")
    sm2, pid = fabric.system("sm2"), fabric.pid_of("sm2")
    assert succeed(sm2, "opensm_config", {"priority": 12, "change_id": "CHG1"})["action"] == "reload"
    fabric.await_state("sm2", "MASTER")
    # The line goes away, which a plain reload would not notice.
    succeed(sm2, "roce_rollback", {"change_id": "CHG1"})
    fabric.await_state("sm1", "MASTER")
    assert (priority_of(fabric, "sm2"), fabric.pid_of("sm2")) == (0, pid)
    assert fabric.file("sm2", "opensm.conf").read_text() == "# site\n"


@pytest.mark.parametrize(
    ("flavour", "config", "arguments", "path"),
    [
        ("debian", None, {"priority": 7}, "/etc/opensm/opensm.conf"),
        ("rhel", "", {"priority": 7, "routing_engine": "updn"}, "/etc/rdma/opensm.conf"),
        ("nvidia", "", {"priority": 7, "virt_enabled": True}, "/etc/opensm/opensm.conf"),
    ],
)
def test_a_restart_needs_consent(make_fabric, flavour, config, arguments, path):
    fabric = make_fabric(flavour, config, ["sm1"])
    sm1, pid = fabric.system("sm1"), fabric.pid_of("sm1")
    assert "restarted) needs consent" in fail(sm1, "opensm_config", arguments)["msg"]
    assert fabric.pid_of("sm1") == pid
    result = succeed(sm1, "opensm_config", {**arguments, "allow_disruption": True})
    assert (result["action"], result["path"], priority_of(fabric, "sm1")) == ("restart", path, 7)
    assert fabric.pid_of("sm1") != pid


def test_an_opensm_that_does_not_come_back_is_started_with_its_old_file(make_fabric, impatient):
    fabric = make_fabric("rhel", "sm_priority 3\n", ["sm1"])
    result = fail(fabric.system("sm1"), "opensm_config", {"options": {"guid": "0x1234"}, "allow_disruption": True})
    assert result["outcome"] == "restored" and "neither master nor standby" in result["msg"]
    assert fabric.state_of("sm1") == "MASTER" and fabric.file("sm1", "opensm.conf").read_text() == "sm_priority 3\n"


def test_overridden_options_are_refused(make_fabric):
    fabric = make_fabric("rhel", managers=[])
    fabric.site.request("start", host="sm1", arguments=["-p", "5"])
    assert "command line of opensm.service" in fail(fabric.system("sm1"), "opensm_config", {"priority": 6})["msg"]
    fabric.file("sm2", "/etc/sysconfig").mkdir()
    fabric.file("sm2", "/etc/sysconfig/opensm").write_text("#PRIORITY=6\nPRIORITY=15\n")
    assert "/etc/sysconfig/opensm" in fail(fabric.system("sm2"), "opensm_config", {"priority": 6})["msg"]


def test_a_reload_that_would_open_the_fabric_is_refused(make_fabric):
    fabric = make_fabric(config="", managers=["sm1"])
    sm1, file = fabric.system("sm1"), fabric.file("sm1", "partitions.conf")
    file.write_text("Default=0x7fff : all;\n")
    assert "repair it first" in fail(sm1, "opensm_config", {"priority": 6})["msg"]
    file.write_text("Default=0x7fff : ALL, SELF=full;\n")
    moved = {"options": {"partition_config_file": "/etc/opensm/other.conf"}, "allow_disruption": True}
    assert "would drop every partition" in fail(sm1, "opensm_config", moved)["msg"]


@pytest.mark.parametrize(("flavour", "unit"), [("debian", "opensm.service"), ("nvidia", "opensmd.service")])
def test_starting_and_stopping(make_fabric, flavour, unit):
    fabric = make_fabric(flavour, managers=[])
    sm1 = fabric.system("sm1")
    assert succeed(sm1, "opensm_service", {"state": "started"})["unit"] == unit
    assert fabric.state_of("sm1") == "MASTER" and not succeed(sm1, "opensm_service", {"state": "started"})["changed"]
    assert not succeed(sm1, "opensm_service", {"state": "stopped_without_port"})["changed"]
    assert "needs consent" in fail(sm1, "opensm_service", {"state": "stopped"})["msg"]
    fabric.stop_manager("sm1")
    assert succeed(sm1, "opensm_service", {"state": "started"})["changed"] and fabric.state_of("sm1") == "MASTER"


def test_opensm_is_stopped_on_a_host_with_only_ethernet(make_fabric):
    fabric = make_fabric(managers=["sm1"])
    sm1, devices = fabric.system("sm1"), fabric.file("sm1", "/sys/class/infiniband")
    (devices / "ibsim0").rename(devices / "mlx5_0")
    (devices / "mlx5_0/ports/1/link_layer").write_text("Ethernet\n")
    assert "no physical InfiniBand port" in fail(sm1, "opensm_service", {"state": "started"})["msg"]
    stopped = succeed(sm1, "opensm_service", {"state": "stopped_without_port"})
    assert stopped["plan"][0]["target"] == f"opensm@{GUID['sm1']}.service"
    assert fabric.state_of("sm1") is None and sm1.check(["systemctl", "is-enabled", "opensm.service"]) == "disabled\n"
    succeed(sm1, "roce_rollback", {"records": stopped["rollback"]})
    wait_for(lambda: fabric.state_of("sm1") == "MASTER", "opensm to run again")


@pytest.mark.parametrize(
    ("arguments", "harm"),
    [({"options": {"max_op_vls": 1}}, "takes down every link"), ({"keys": {"sm_key": KEY}}, "two masters")],
)
def test_a_reload_that_can_break_traffic_needs_consent(make_fabric, arguments, harm):
    fabric = make_fabric(config="# site\n", managers=["sm1"])
    sm1 = fabric.system("sm1")
    assert harm in fail(sm1, "opensm_config", arguments)["msg"]
    assert fabric.file("sm1", "opensm.conf").read_text() == "# site\n"
    assert succeed(sm1, "opensm_config", {**arguments, "allow_disruption": True}, check=True)["action"] == "reload"


def test_debians_instance_on_an_ethernet_port_is_neither_awaited_nor_enough(make_fabric, impatient):
    fabric = make_fabric(managers=["sm1"])
    sm1, pid, unit = fabric.system("sm1"), fabric.pid_of("sm1"), "opensm@0x0202c9fffe000001.service"
    other = shutil.copytree(fabric.file("sm1", f"/proc/{pid}"), fabric.file("sm1", "/proc/1"), symlinks=True)
    (other / "cmdline").write_text("opensm\0--guid\0" + "0x0202c9fffe000001\0")
    (other / "cgroup").write_text(f"0::/system.slice/{unit}\n")
    activation.await_start(sm1, Build(sm1), [f"opensm@{GUID['sm1']}.service", unit])
    fabric.stop_manager("sm1")
    with pytest.raises(FabricError, match="neither master nor standby"):
        activation.await_start(sm1, Build(sm1), [])
