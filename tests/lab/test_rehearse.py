"""A copy of real kernels, against those kernels."""

import json

import pytest

from lab.kernel.lab import open_window
from tests.support.rehearsal import assert_copies_equal


@pytest.mark.slow
def test_the_copy_has_the_labs_settings_and_the_real_windows_digest(lab, tmp_path):
    lab.set_cm("host2", mode=1, tos=32)
    lab.ssh("host2", "dcb pfc set dev eth1 prio-pfc 5:on && dcb app add dev eth1 dscp-prio 26:5")
    lab.ssh("host1", "printf '# ours\\nNCCL_IB_TC=96\\n' >/etc/nccl.conf; chmod 640 /etc/nccl.conf")

    lab.playbook("change_window", "--check", **open_window())
    real, snapshots = lab.window_record(), lab.evidence / "CHG0042/before"
    lab.playbook("rehearse", roce_snapshots_dir=snapshots)

    rehearsed = json.loads((lab.evidence / "rehearsal/window.json").read_text())
    assert all(node["plan"] for node in real["nodes"].values())
    assert (rehearsed["outcome"], rehearsed["digest"]) == ("confirmed", real["digest"])
    assert assert_copies_equal(snapshots, tmp_path / "copies") == []
