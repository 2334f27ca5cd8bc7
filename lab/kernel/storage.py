"""NVMe over Fabrics by hand: a RAM disk on host2, and host1 as its client across the router."""

from __future__ import annotations

from pathlib import Path

from .guests import Guests
from .inventory import ADDRESSES
from .support import LabError, run_tool
from .traffic import CAPTURE, DEFAULT_TCPDUMP, START_CAPTURE

CLIENT, TARGET = "host1", "host2"
MOUNT = "/mnt"
_NAME = "nqn.2014-08.org.example:lab"
_LABEL = "lab-volume"
# One short queue: Soft-RoCE is slow to make each under emulation.
_PORTAL = f"--transport=rdma --traddr={ADDRESSES[TARGET]} --trsvcid=4420 --nr-io-queues=1 --queue-size=16"
_EXPORT = f"""
set -e
modprobe brd rd_nr=1 rd_size=4096
modprobe nvmet-rdma
cat >/dev/ram0
cd /sys/kernel/config/nvmet
mkdir -p subsystems/{_NAME}/namespaces/1 ports/1
echo 1 >subsystems/{_NAME}/attr_allow_any_host
echo /dev/ram0 >subsystems/{_NAME}/namespaces/1/device_path
echo 1 >subsystems/{_NAME}/namespaces/1/enable
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo {ADDRESSES[TARGET]} >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s $PWD/subsystems/{_NAME} ports/1/subsystems/
"""
_CONNECT = f"""
set -e
modprobe nvme-rdma
nvme connect {_PORTAL} --nqn={_NAME}
udevadm wait --timeout=60 /dev/disk/by-label/{_LABEL}
mount LABEL={_LABEL} {MOUNT}
"""
_AT_BOOT = f"""
set -e
echo '{_PORTAL}' >/etc/nvme/discovery.conf
echo 'LABEL={_LABEL} {MOUNT} ext4 _netdev,x-systemd.device-timeout=300 0 0' >>/etc/fstab
systemctl enable --no-reload nvmf-autoconnect.service
umount {MOUNT}
nvme disconnect --nqn={_NAME}
"""
_WRITE_AND_READ = f"""
set -e
mountpoint {MOUNT}
head -c 65536 /dev/urandom >/tmp/lab-data
dd if=/tmp/lab-data of={MOUNT}/data bs=16k oflag=direct conv=fsync
dd if={MOUNT}/data bs=16k iflag=direct | cmp - /tmp/lab-data
"""


def export_volume(lab: Guests) -> None:
    """The guests have no mkfs, so the file system is made here."""
    volume = lab.directory / "volume.raw"
    run_tool("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal", "-L", _LABEL, volume, "4M")
    lab.ssh(TARGET, _EXPORT, stdin=volume.read_bytes())


def connect(lab: Guests) -> str | None:
    """Connect and mount. Gives the kernel's complaint if RDMA-CM could not connect."""
    done = lab.run(CLIENT, _CONNECT)
    if not done.returncode:
        return None
    complaint = lab.run(CLIENT, "dmesg --notime | grep 'nvme.*rdma_connect' | tail -n 1").stdout.strip()
    if not complaint:
        raise LabError(f"{CLIENT} could not mount its volume:\n{done.stdout}{done.stderr}")
    return complaint


def mount_at_boot(lab: Guests) -> None:
    """As a site would: nvme-cli's own unit and a line in fstab, neither of which knows of rdmaops."""
    lab.ssh(CLIENT, _AT_BOOT)


def write_and_read(lab: Guests, capture: Path) -> None:
    """Write a file past the page cache and compare what comes back, while the client captures."""
    lab.ssh(CLIENT, START_CAPTURE.format(options=DEFAULT_TCPDUMP, file=CAPTURE) + _WRITE_AND_READ)
    lab.fetch(CLIENT, CAPTURE, capture)
