"""Writes the fixtures with whichever checkout is on PYTHONPATH. See README.md."""

import json
import lzma
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from public_names import public_names

from lab.ib.fabric import Fabric as Subnet
from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric
from lab.sim.host import SimHost
from tests.support.infiniband import STORAGE
from tests.support.modules import succeed

OUTPUT = Path(sys.argv[1])
CHANGE = {"change_id": "CHG1"}
CONSENT = {"allow_disruption": True, "allow_irreversible": True}
JOURNAL = "/var/lib/rdmaops/changes/CHG1.journal"
STATES = ("open", "confirmed", "rolled_back")
INSTALLED = (
    "/etc/rdmaops/intent.json",
    "/etc/systemd/system/rdmaops-apply.service",
    "/etc/systemd/system/rdmaops-apply@.service",
    "/etc/systemd/system/rdmaops-recover.service",
    "/etc/udev/rules.d/95-rdmaops.rules",
)


def save(name, data):
    path = OUTPUT / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else f"{json.dumps(data, sort_keys=True)}\n".encode())


def record(name, state, system, writers, prefix="roce", timer=600):
    options = {**CHANGE, **CONSENT, "confirm_timeout": timer}
    records = [row for module, args in writers for row in succeed(system, module, {**args, **options})["rollback"]]
    if state == "confirmed":
        succeed(system, f"{prefix}_change", {**CHANGE, "state": "confirmed"})
    elif state == "rolled_back":
        succeed(system, f"{prefix}_rollback", CHANGE)
    save(f"{name}/{state}.journal", system.read_bytes(JOURNAL))
    if state == "open":
        save(f"{name}/records.json", records)


def hosts(scratch):
    profile = {"devices": ["all"], "profile": {"mtu": 9000}}
    for driver, states in (("mlx5", STATES), ("bnxt_en", ["open"]), ("ice", ["open"])):
        for state in states:
            host = SimHost.create(scratch / f"{driver}-{state}", driver=driver)
            with mock.patch.object(sys, "executable", "/usr/bin/python3"):
                record(driver, state, host.system(), [("roce_host_profile", profile), ("roce_persist", profile)])
            if (driver, state) == ("mlx5", "open"):
                for path in INSTALLED:
                    save(f"installed/{Path(path).name}", host.file(path).read_bytes())
                save("installed/rdmaops.xz", lzma.compress(host.file("/usr/local/sbin/rdmaops").read_bytes()))
                save("installed/timers.json", {unit: timer["argv"] for unit, timer in host.model["timers"].items()})
    host = SimHost.create(scratch / "link")
    host.file("/etc/nccl.conf").symlink_to("site.conf")
    record("dangling-link", "open", host.system(), [("roce_app_env", {"tos": 106})], timer=None)


def switches(scratch):
    for state in STATES:
        system = Fabric.create(scratch / f"nvue-{state}", hosts=1).host("leaf1").system()
        record("nvue", state, system, [("nvue_roce_profile", {"profile": {"dscp": 40, "priority": 5}})], "nvue")


def subnet_managers(scratch):
    writers = [
        ("opensm_config", {"priority": 9, "keys": {"sm_key": "0x2222"}}),
        ("opensm_partitions", {"partitions": [STORAGE]}),
    ]
    for state in STATES:
        with Subnet.build(scratch / f"opensm-{state}").running() as subnet:
            subnet.file("sm1", "/etc/machine-id").write_text("0" * 32 + "\n")
            subnet.file("sm1", "opensm.conf").write_text("sm_priority 1\nsm_key 0x1111\n")
            subnet.start_managers("sm1")
            record("opensm", state, subnet.system("sm1"), writers, timer=None)
            if state == "open":
                for path in subnet.file("sm1", "").iterdir():
                    save(f"opensm/etc/{path.name.lstrip('.')}", path.read_bytes())
                subnet.start_managers("sm2")
                audit(subnet, "infiniband")


def copy_evidence(fabric, source, name):
    text = (fabric.directory / "evidence" / source).read_text()
    save(name, json.loads(re.sub(re.escape(str(fabric.directory)), "/srv/fabric", text)))


def audit(fabric, name):
    fabric.playbook("audit")
    copy_evidence(fabric, "audit/findings.json", f"{name}/findings.json")
    for path in (fabric.directory / "evidence/audit/snapshots").iterdir():
        copy_evidence(fabric, f"audit/snapshots/{path.name}", f"{name}/snapshots/{path.name}")


def window(scratch):
    fabric = Fabric.create(scratch / "window", hosts=2, driver=["mlx5", "bnxt_en"])
    done = fabric.playbook("change_window", **open_window("CHG1"))
    assert done.returncode == 0, done.stdout
    for name in ("plan.json", "window.json"):
        copy_evidence(fabric, f"CHG1/{name}", f"window/{name}")
    for node in (*fabric.hosts, *fabric.switches):
        save(f"window/{node.name}.journal", node.file(JOURNAL).read_bytes())
    # Faults for the audit to find.
    succeed(fabric.host("host1").system(), "cma_roce_mode", {"devices": "all", "mode": "v1"})
    succeed(fabric.host("host2").system(), "cma_roce_tos", {"devices": "all", "tos": 0})
    succeed(fabric.host("leaf1").system(), "nvue_roce_profile", {"profile": {"priority": 5}, **CONSENT})
    audit(fabric, "ethernet")


if __name__ == "__main__":
    shutil.rmtree(OUTPUT, ignore_errors=True)
    save("public-names.txt", "".join(f"{name}\n" for name in public_names()).encode())
    with tempfile.TemporaryDirectory() as directory:
        for make in (hosts, switches, subnet_managers, window):
            make(Path(directory))
