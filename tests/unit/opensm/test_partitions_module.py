"""opensm_partitions and its rollbacks, against real opensm."""

import os
import signal
import subprocess
import sys

from ansible_collections.rdmaops.fabric.plugins.module_utils._console.main import _run
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System
from lab.ib.site import wait_for
from tests.support.infiniband import GUID, ISOLATED_TABLES, OPEN_TABLES, STORAGE, needs_opensm
from tests.support.modules import fail, succeed

pytestmark = needs_opensm
ISOLATE = {"partitions": [STORAGE], "allow_disruption": True}
WITHOUT_COMPUTE2 = {"partitions": [{**STORAGE, "limited": [GUID["compute1"]]}]}


def test_check_apply_repeat_and_roll_back(make_fabric):
    fabric = make_fabric(managers=["sm1"])
    sm1, file = fabric.system("sm1"), fabric.file("sm1", "partitions.conf")
    assert "lose access to each other" in fail(sm1, "opensm_partitions", {"partitions": [STORAGE]})["msg"]
    checked = succeed(sm1, "opensm_partitions", ISOLATE, check=True, diff=True)
    assert checked["changed"] and f"+ storage1 ({GUID['storage1']}) gains" in checked["diff"][1]["prepared"]
    assert not list(file.parent.iterdir()) and not fabric.file("sm1", "/var/lib/rdmaops").exists()

    pid, applied = fabric.pid_of("sm1"), succeed(sm1, "opensm_partitions", ISOLATE)
    assert fabric.tables() == ISOLATED_TABLES and fabric.pid_of("sm1") == pid
    assert not any(succeed(sm1, "opensm_partitions", ISOLATE, check=check)["changed"] for check in (True, False))

    succeed(sm1, "roce_rollback", {"records": applied["rollback"]})
    assert fabric.tables() == OPEN_TABLES and not list(file.parent.iterdir())


def test_only_a_loss_needs_consent(make_fabric):
    fabric = make_fabric(managers=["sm1"])
    sm1 = fabric.system("sm1")
    succeed(sm1, "opensm_partitions", {**ISOLATE, **WITHOUT_COMPUTE2})
    gained = succeed(sm1, "opensm_partitions", {"partitions": [STORAGE]})
    assert [(gain["ports"], gain["peers"]) for gain in gained["access"]["gains"]] == [
        ([GUID["compute2"]], [GUID["storage1"]])
    ]
    refusal = fail(sm1, "opensm_partitions", WITHOUT_COMPUTE2)["msg"]
    assert f"compute2 ({GUID['compute2']}) loses access to storage1" in refusal
    assert fabric.tables() == ISOLATED_TABLES


def test_the_timer_and_the_console_command_reprogram_the_tables(make_fabric):
    fabric = make_fabric(managers=["sm1"])
    sm1, file = fabric.system("sm1"), fabric.file("sm1", "partitions.conf")
    original = b"# caf\xe9\nDefault=0x7fff, ipoib : ALL=full ;\n"
    file.write_bytes(original)
    succeed(sm1, "opensm_partitions", {**ISOLATE, "change_id": "CHG1", "confirm_timeout": 3600})
    assert fabric.tables() == ISOLATED_TABLES
    command = [sys.executable, "-m", "lab.ib", "rdmaops", fabric.directory, "sm1", "rollback", "CHG1"]
    subprocess.run(command, check=True, env=fabric.lab_environment)
    assert fabric.tables() == OPEN_TABLES and file.read_bytes() == original

    succeed(sm1, "opensm_partitions", {**ISOLATE, "change_id": "CHG2", "confirm_timeout": 1})
    wait_for(lambda: succeed(sm1, "roce_change_info", {"change_id": "CHG2"})["change"]["closed_by"], "the timer")
    assert fabric.tables() == OPEN_TABLES and file.read_bytes() == original


def test_a_master_that_does_not_follow_gets_its_old_file_back(make_fabric, impatient, monkeypatch):
    fabric = make_fabric(managers=["sm1"])
    sm1 = fabric.system("sm1")
    run = sm1.run
    monkeypatch.setattr(
        sm1, "run", lambda argv, *rest, **more: run(["sh", "-c", ":"] if argv[0] == "sh" else argv, *rest, **more)
    )
    result = fail(sm1, "opensm_partitions", ISOLATE)
    assert result["outcome"] == "restored" and "holds 0xffff" in result["msg"]
    assert not list(fabric.file("sm1", "").iterdir())

    # Nor does a rollback count until the tables have followed.
    succeed(fabric.system("sm1"), "opensm_partitions", {**ISOLATE, "change_id": "CHG1"})
    assert fail(sm1, "roce_rollback", {"change_id": "CHG1"})["state"] == "rollback_incomplete"
    succeed(fabric.system("sm1"), "roce_rollback", {"change_id": "CHG1"})
    assert fabric.tables() == OPEN_TABLES


def test_tables_that_lag_behind_a_right_file_are_corrected(make_fabric):
    fabric = make_fabric(managers=["sm1"])
    sm1 = fabric.system("sm1")
    text = succeed(sm1, "opensm_partitions", ISOLATE, check=True)["plan"][0]["after"]["content"]
    fabric.file("sm1", "partitions.conf").write_text(text)
    assert "needs consent" in fail(sm1, "opensm_partitions", {"partitions": [STORAGE]})["msg"]
    assert succeed(sm1, "opensm_partitions", ISOLATE)["drift"]
    assert fabric.tables() == ISOLATED_TABLES


def test_a_new_mtu_restarts_opensm_and_reaches_the_group(make_fabric):
    fabric = make_fabric(managers=["sm1"])
    sm1 = fabric.system("sm1")
    succeed(sm1, "opensm_partitions", {**ISOLATE, "partitions": [{"name": "Default", "mtu": 2048}]})
    smaller = {"partitions": [{"name": "Default", "mtu": 1024}]}
    assert "restarted" in fail(sm1, "opensm_partitions", smaller)["msg"]
    succeed(sm1, "opensm_partitions", {**ISOLATE, **smaller})
    fabric.await_state("sm1", "MASTER")
    assert "mtu.....................0x83" in fabric.site.run("sm1", ["saquery", "MCMR"])[1]


def test_table_limits_and_unknown_guids(make_fabric):
    sm1 = make_fabric(managers=["sm1"]).system("sm1")
    many = [{"name": f"p{pkey}", "pkey": pkey, "full": ["ALL"]} for pkey in range(1, 65)]
    assert "65 partitions but has room for 64" in fail(sm1, "opensm_partitions", {**ISOLATE, "partitions": many})["msg"]
    # More than a switch's own port holds, which does no harm.
    fitting = [*many[:12], {"name": "typo", "pkey": 99, "full": ["0x0002c90300000030"]}]
    assert "0x0002c90300000030" in succeed(sm1, "opensm_partitions", {**ISOLATE, "partitions": fitting})["warnings"][0]


def test_rhels_path_and_ufm(make_fabric):
    fabric = make_fabric("rhel", managers=["sm1"])
    assert succeed(fabric.system("sm1"), "opensm_partitions", ISOLATE)["path"] == "/etc/rdma/partitions.conf"
    assert fabric.tables() == ISOLATED_TABLES
    fabric.file("sm2", "/opt/ufm/files/conf/opensm").mkdir(parents=True)
    assert "UFM" in fail(fabric.system("sm2"), "opensm_partitions", ISOLATE)["msg"]


def test_a_process_is_found_in_the_real_proc(make_fabric, tmp_path):
    """With none of the lab's stand-ins: an opensm started by hand, with a relative path."""
    fabric = make_fabric(managers=[])

    class Attached(System):
        def is_dir(self, path):
            return path != "/sys/class/infiniband" and super().is_dir(path)

    def runner(argv, stdin):
        return _run(argv, stdin) if {"-c", "systemctl"} & set(argv) else fabric.site.run("sm1", argv, stdin)

    command = ["ibsim-run", "opensm", "-F", "opensm.conf", "--Pconfig=mine.conf", "-f", str(tmp_path / "log")]
    process = subprocess.Popen(command, cwd=tmp_path, env=fabric.site.environment("sm1"), stdout=subprocess.DEVNULL)
    try:
        fabric.await_state("sm1", "MASTER")
        here = {"journal_dir": str(tmp_path / "journal"), "allow_disruption": True}
        succeed(Attached(runner), "opensm_partitions", {**ISOLATE, **here, "path": str(tmp_path / "mine.conf")})
        assert fabric.tables() == ISOLATED_TABLES
        restart = {**here, "path": str(tmp_path / "opensm.conf"), "priority": 3}
        assert "not started by its systemd unit" in fail(Attached(runner), "opensm_config", restart)["msg"]
    finally:
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
