"""Storage waits for the settings at boot. systemd itself judges the units, beside stand-ins for a site's own."""

import os
import shutil
import subprocess

import pytest

from tests.support.modules import succeed
from tests.unit.host.test_persist import ARGS, provision

ORDER = "/etc/systemd/system/rdmaops-apply.service.d/before-storage.conf"
SERVICE = "\n[Service]\nType=oneshot\nExecStart=/bin/true"
EARLY_CLIENT = "[Unit]\nDefaultDependencies=no\nAfter=network-online.target\nBefore=remote-fs-pre.target" + SERVICE
STORAGE = {
    "data.mount": "[Mount]\nWhat=192.0.2.1:/data\nWhere=/data\nType=nfs",
    "scratch.mount": "[Mount]\nWhat=192.0.2.1@o2ib:/fs\nWhere=/scratch\nType=lustre\nOptions=_netdev",
    "nvmf-autoconnect.service": EARLY_CLIENT,
    "open-iscsi.service": EARLY_CLIENT,
}
# What fstab makes of a bind mount of an NFS directory, which counts as local.
BIND = {"srv.mount": "[Unit]\nBefore=local-fs.target\n[Mount]\nWhat=/data/srv\nWhere=/srv\nOptions=bind"}


def cycles(host, **more_units):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    directory = host.file("/etc/systemd/system")
    units = {**STORAGE, **BIND, **{f"{name}.service": text for name, text in more_units.items()}}
    units["site.target"] = f"[Unit]\nWants=rdmaops-apply.service local-fs.target {' '.join(units)}"
    for name, text in units.items():
        (directory / name).write_text(text + "\n")
    done = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", "site.target"],
        env={**os.environ, "SYSTEMD_UNIT_PATH": f"{directory}:/usr/lib/systemd/system:/lib/systemd/system"},
        capture_output=True,
        text=True,
    )
    assert "before-storage.conf" not in done.stderr and "not found" not in done.stderr
    return "ordering cycle" in done.stderr


def test_each_client_starts_after_the_settings_and_there_is_no_cycle(host):
    provision(host)
    assert not cycles(host)
    for client in STORAGE:
        # A unit between the client and the settings closes a cycle only if the settings come first.
        probe = f"[Unit]\nDefaultDependencies=no\nAfter={client}\nBefore=rdmaops-apply.service{SERVICE}"
        assert cycles(host, probe=probe), client
    host.file(ORDER).unlink()
    assert not cycles(host, probe=probe)


def test_storage_cannot_wait_for_a_command_that_is_on_it(host):
    with host.edit() as model:
        model["mounts"] = ["server:/ / nfs4 rw 0 0", "server:/lo /usr/lo nfs4 rw 0 0"]
    assert not provision(host)[1].get("warnings") and host.file(ORDER).exists()
    with host.edit() as model:
        model["mounts"].append("server:/local /usr/local nfs4 rw 0 0")
    (warning,) = succeed(host.system(), "roce_persist", ARGS)["warnings"]
    assert "needs the network mount /usr/local" in warning and not host.file(ORDER).exists()


def test_every_ports_tos_is_written_before_the_first_link_bounces(host):
    provision(host)
    host.file("/etc/udev/rules.d/95-rdmaops.rules").unlink()
    host.clear_writes()
    host.reboot()
    writes = [text for text in host.writes() if "default_roce_tos" in text or text.startswith(("dcb", "ip"))]
    assert ["default_roce_tos" in text for text in writes[:3]] == [True, True, False]
