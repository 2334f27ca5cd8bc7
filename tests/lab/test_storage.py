"""NVMe over Fabrics through the story of `make lab`, and what a later change of ToS does to its connection."""

import pytest

from lab.kernel import demo
from lab.kernel.inventory import ADDRESSES
from lab.kernel.storage import CLIENT, TARGET


@pytest.mark.slow
def test_nvme_connects_after_the_window_and_at_boot_and_keeps_its_tos_until_reset(lab):
    # test_window.py has the window's own proof.
    demo.tell(lab, "CHG0042", roce_proof="readback")

    def moment(unit, event):
        return int(lab.ssh(CLIENT, f"systemctl show --value --property={event}TimestampMonotonic {unit}"))

    applied = moment("rdmaops-apply.service", "ExecMainExit")
    assert 0 < applied <= moment("nvmf-autoconnect.service", "InactiveExit") <= moment("mnt.mount", "InactiveExit")
    assert applied <= moment("remote-fs-pre.target", "ActiveEnter")
    assert lab.ssh(CLIENT, "systemctl list-units --state=failed --no-legend") == ""
    assert "ordering cycle" not in lab.ssh(CLIENT, "journalctl --boot _PID=1; dmesg")

    results = lab.module("roce_hosts", "cma_roce_tos", {"devices": ["rxe0"], "tos": 162})
    for host, peer, owner in ((CLIENT, TARGET, "nvme_rdma"), (TARGET, CLIENT, "nvmet_rdma")):
        # The administrative queue, and the one for I/O.
        listed = {"target": "rxe0/1", "kind": "NVMe", "count": 2, "peers": [ADDRESSES[peer]]}
        assert results[host]["live_connections"] == [{**listed, "owner": f"the kernel's {owner}"}]
    demo.show_io(lab, 106)
    lab.ssh(CLIENT, "nvme reset /dev/nvme[0-9]")
    demo.show_io(lab, 162)
