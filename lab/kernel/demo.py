"""`make lab`: a storage client meets the field fault, a change window repairs it, and the repair outlasts a reboot."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from . import storage
from .inventory import ADDRESSES, HOSTS
from .lab import HOOK, Lab, fresh_lab, open_window
from .storage import CLIENT, TARGET
from .support import LabError, progress
from .traffic import data_packet_tos

ROCE_TOS = 0x6A


def show_fault(lab: Lab) -> None:
    progress(f"Before: {TARGET} ({ADDRESSES[TARGET]}) offers an NVMe volume to {CLIENT}, routed by leaf1")
    storage.export_volume(lab)
    benchmark = lab.perftest("-x 3").passed
    print(f"    ib_write_bw -x 3 (a pinned GID) {'passes' if benchmark else 'FAILS'}", flush=True)
    complaint = storage.connect(lab)
    print(f"    nvme connect (RDMA-CM)          {f'FAILS: {complaint}' if complaint else 'passes'}", flush=True)
    if not (benchmark and complaint):
        raise LabError("The lab did not start with the field fault: the benchmark should pass, and NVMe fail.")


def run_window(lab: Lab, change_id: str, **variables: object) -> None:
    progress(f"Running rdmaops.fabric.change_window as {change_id}, with {HOOK.name} as its after_batch hook")
    # One batch: a canary's own traffic run would add minutes under emulation.
    variables |= {**open_window(change_id), "roce_batches": "100%", "roce_hooks": {"after_batch": str(HOOK)}}
    window = lab.start_playbook("change_window", echo=True, **variables)
    window.wait(timeout=3600, check=False)
    if window.returncode:
        raise LabError(f"The change window failed; see above, and {lab.evidence / change_id}")
    seen = lab.hook_record(change_id)["cm"]
    if seen != {host: ["RoCE v2", str(ROCE_TOS)] for host in HOSTS}:
        raise LabError(f"The hook should have found RoCE v2 and ToS {ROCE_TOS} on both hosts, and found {seen}.")


def show_io(lab: Lab, expected_tos: int = ROCE_TOS) -> None:
    """Raises unless the data comes back, and both ends mark every data packet so."""
    capture = lab.directory / "demo.pcap"
    storage.write_and_read(lab, capture)
    print(f"    a file was written to {storage.MOUNT} and read back")
    senders = data_packet_tos(capture)
    for sender, counts in sorted(senders.items()):
        for tos, packets in counts.items():
            print(f"    tshark: {packets} NVMe packets from {sender} with ToS {tos:#04x} (DSCP {tos >> 2})", flush=True)
    seen = {sender: set(counts) for sender, counts in senders.items()}
    if seen != {address: {expected_tos} for address in ADDRESSES.values()}:
        raise LabError(f"NVMe should carry ToS {expected_tos} in both directions, and carried {seen}.")


def tell(lab: Lab, change_id: str, **variables: object) -> None:
    """The whole story, with further variables for its window. Raises where the lab departs from it."""
    show_fault(lab)
    run_window(lab, change_id, **variables)
    progress(f"After: {CLIENT} connects and mounts the volume")
    complaint = storage.connect(lab)
    if complaint:
        raise LabError(f"After the window NVMe should connect, and the kernel said: {complaint}")
    show_io(lab)
    progress(f"Rebooting {CLIENT}, with the volume in its fstab")
    storage.mount_at_boot(lab)
    lab.reboot(CLIENT)
    show_io(lab)


def run(workdir: Path) -> None:
    change_id = f"LAB-{datetime.now():%Y%m%d-%H%M%S}"
    with fresh_lab(workdir) as lab:
        tell(lab, change_id)
    progress(f"Done, and the guests are stopped. The evidence is in {lab.evidence / change_id}")
