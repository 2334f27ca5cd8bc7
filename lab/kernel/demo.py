"""`make lab`: the field fault, the change window that repairs it, and the wire before and after."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

from .inventory import ADDRESSES, HOSTS
from .lab import HOOK, Lab, fresh_lab, open_window
from .support import LabError, progress
from .traffic import data_packet_tos

PINNED = "-x 3"
RDMA_CM = "-R"
ROCE_TOS = 0x6A


def show_traffic(lab: Lab) -> tuple[bool, bool, set[int]]:
    """Whether each connection path passes, and the ToS bytes on RDMA-CM's data packets."""
    capture = lab.directory / "demo.pcap"
    pinned = lab.perftest(PINNED).passed
    print(f"    ib_write_bw -x 3 (pinned GID, as a benchmark)   {'passes' if pinned else 'FAILS'}", flush=True)
    rdma_cm = lab.perftest(RDMA_CM, capture=capture).passed
    print(f"    ib_write_bw -R   (RDMA-CM, as a storage client) {'passes' if rdma_cm else 'FAILS'}", flush=True)
    senders = data_packet_tos(capture)
    for sender, counts in sorted(senders.items()):
        for tos, packets in counts.items():
            print(f"    tshark: {packets} RDMA-CM data packets from {sender} with ToS {tos:#04x} (DSCP {tos >> 2})")
    return pinned, rdma_cm, {tos for counts in senders.values() for tos in counts}


def run(workdir: Path) -> None:
    change_id = f"LAB-{datetime.now():%Y%m%d-%H%M%S}"
    with fresh_lab(workdir) as lab:
        progress(f"Before: host1 ({ADDRESSES['host1']}) to host2 ({ADDRESSES['host2']}), routed by leaf1")
        if show_traffic(lab) != (True, False, set()):
            raise LabError("The lab did not start with the field fault: -x should pass and -R should fail.")
        progress(f"Running rdmaops.fabric.change_window as {change_id}, with {HOOK.name} as its after_batch hook")
        # One batch: a canary's own traffic run would add minutes under emulation.
        variables = {**open_window(change_id), "roce_batches": "100%", "roce_hooks": {"after_batch": str(HOOK)}}
        window = lab.start_playbook("change_window", echo=True, **variables)
        window.wait(timeout=3600, check=False)
        if window.returncode:
            raise LabError(f"The change window failed; see above, and {lab.evidence / change_id}")
        seen = lab.hook_record(change_id)["cm"]
        if seen != {host: ["RoCE v2", str(ROCE_TOS)] for host in HOSTS}:
            raise LabError(f"The hook should have found RoCE v2 and ToS {ROCE_TOS} on both hosts, and found {seen}.")
        progress("After:")
        if show_traffic(lab) != (True, True, {ROCE_TOS}):
            raise LabError(f"After the window both paths should pass, with ToS {ROCE_TOS:#04x} on RDMA-CM.")
    progress(f"Done, and the guests are stopped. The evidence is in {lab.evidence / change_id}")
