"""The default window on hosts as they come: three vendors' NICs, and no capture that sees RoCE."""

import json

import pytest

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric


@pytest.mark.slow
def test_the_default_window_confirms_on_counters(tmp_path):
    unset = {"roce_proof": None}
    fabric = Fabric.create(tmp_path, hosts=3, driver=["ice", "mlx5", "bnxt_en"], variables=unset)
    run = fabric.playbook("change_window", roce_batches="100%", **open_window("CHG0042"))
    assert run.returncode == 0, run.stdout

    evidence = tmp_path / "evidence/CHG0042"
    record, proof = (json.loads((evidence / name).read_text()) for name in ("window.json", "proof/verify.json"))
    assert (record["outcome"], record["proof"]["required"]) == ("confirmed", "auto")
    assert [(row["verdict"], row["evidence"]) for row in proof["rows"]] == [("pass", "counters")] * 6
    assert "In 4 of the tests, a switch's queue stood in" in run.stdout
    assert {capture.stat().st_size for capture in evidence.glob("proof/captures/*")} == {24}
