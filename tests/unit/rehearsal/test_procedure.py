import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import FabricError, InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.copies.node import Copy
from lab.sim.brownfield import brownfield
from lab.sim.fabric import Fabric
from tests.support.rehearsal import edit_snapshot, play_rehearsal, save_snapshots
from tests.support.window import Controller

KINDS = {"host1": "host", "host2": "host", "leaf1": "switch"}
RELEASED = Path(__file__).parents[1] / "released/fixtures/ethernet/snapshots"
ALL_STAGES = ["plan", "change", "second run", "rollback", "comparison"]


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    fabric = Fabric.create(tmp_path_factory.mktemp("pristine") / "fabric", driver=["mlx5", "ice"])
    return save_snapshots([*fabric.hosts, *fabric.switches], fabric.directory / "snapshots")


@pytest.fixture
def snapshots(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "snapshots")


@pytest.fixture
def rehearse(snapshots, tmp_path):
    return lambda **given: play_rehearsal(snapshots, KINDS, tmp_path / "evidence", **given)


def stages(summary):
    return [its["stage"] if its["passed"] else its["stage"].upper() for its in summary.stages]


def record(summary, name="window.json"):
    return json.loads((summary.directory / name).read_text())


@pytest.mark.parametrize("seed", [0, 3, 4, 11])
def test_the_plan_and_its_digest_are_the_real_windows(tmp_path, seed):
    fabric = brownfield(tmp_path / "fabric", seed).fabric
    nodes = {node.name: node for node in (*fabric.hosts, *fabric.switches)}
    fabric.hosts[0].put("/etc/ucx/ucx.conf", "# ours\nUCX_TLS=rc\n", 0o640)
    kinds = {name: node.model["kind"] for name, node in nodes.items()}
    profile = {"dscp": 34, "priority": 4, "mtu": 4200}
    summary, _lines = play_rehearsal(
        save_snapshots(nodes.values(), tmp_path / "s"), kinds, tmp_path, roce_profile=profile
    )
    real = Controller(tmp_path, nodes, kinds, time.time).play("change_window", check=True, roce_profile=profile)
    # On some of these fabrics the profile would do harm, and then both must refuse it.
    assert stages(summary) == (ALL_STAGES if real.gate("planned_state")["passed"] else ["plan", "CHANGE", "comparison"])
    for name, node in real.ending.record["nodes"].items():
        assert node["plan"] and node["plan"] == record(summary)["nodes"][name]["plan"]
    assert summary.digest == record(summary)["digest"] == real.ending.record["digest"]


def test_released_snapshots_are_rehearsed(tmp_path):
    summary, _lines = play_rehearsal(RELEASED, KINDS, tmp_path)
    assert stages(summary) == ALL_STAGES, summary.stages
    plan = record(summary)["nodes"]["host1"]["plan"]
    assert [step["setting"] for step in plan if ".service.d" not in step["target"]] == ["cm.mode"] and plan[1:]


def test_nothing_real_is_reached_and_no_evidence_passes_for_real(rehearse, tmp_path, monkeypatch):
    sprung = []
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **options: sprung.append(args))
    monkeypatch.setattr(socket, "socket", lambda *args, **options: sprung.append(args))
    summary, lines = rehearse(
        roce_change_id="CHG1",
        roce_switch_transport="rest",
        roce_switch_host="127.0.0.1",
        roce_switch_token="secret-token",
        roce_journal_dir=str(tmp_path / "journals"),
        roce_hooks={"before_window": "first.yml", "always": "last.yml"},
        roce_drain_command="drain now",
        roce_proof="wire",
    )
    assert (stages(summary), sprung) == (ALL_STAGES, [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["evidence", "snapshots"]
    assert [path.name for path in (tmp_path / "evidence").iterdir()] == ["rehearsal"]
    assert "  hooks and commands, none of which was run: first.yml, last.yml, drain" in lines
    assert lines[-1] == "The rehearsal passed on a simulated copy; no real node was changed"
    assert not any("is confirmed" in line for line in lines)
    assert any(line.startswith("  gate consent:") and "roce_allow_disruption" in line for line in lines)

    for path in summary.directory.rglob("*.*"):
        text = path.read_text()
        assert "secret-token" not in text and "rdmaops-rehearsal-" not in text
        if path.suffix == ".json" and path.parent.name != "snapshots":
            assert json.loads(text)["rehearsal"] is True, path
        elif path.suffix in (".html", ".xml"):
            assert "Rehearsal passed on a simulated copy" in text and "rdmaops.fabric.rollback" not in text, path
    window = record(summary)
    assert (window["outcome"], window["change_id"], window["rollback_command"]) == ("confirmed", "rehearsal", "")
    assert {gate["gate"] for gate in window["gates"] if "Waived" in gate["detail"]} == {
        "window",
        "out_of_band",
        "consent",
    }
    assert record(summary, "rollback/rollback.json")["outcome"] == "rolled_back"


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("host2:read", "refused"),
        ("host2:open", "rolled_back"),
        ("host2:apply", "rolled_back"),
        ("leaf1:apply", "rolled_back"),
        ("host1:persist", "rolled_back"),
        ("host1:read_back", "rolled_back"),
        ("host2:confirm", "rolled_back"),
        ("host1:rollback", "confirmed"),
        ({"host2": "apply", "host1": "rollback"}, "rollback_incomplete"),
    ],
)
def test_a_named_node_fails_at_a_named_step_and_the_copy_comes_back(rehearse, fault, outcome):
    summary, lines = rehearse(roce_rehearse_fail=fault)
    assert (summary.problem, record(summary)["outcome"]) == ("", outcome)
    assert any("as roce_rehearse_fail asks" in line for line in lines)
    assert summary.stages[-1]["detail"] == "every setting that can be read is as at the start"


def test_a_failure_within_the_budget_leaves_the_rest_to_be_repeated_and_undone(rehearse):
    summary, _lines = rehearse(roce_rehearse_fail="host2:apply", roce_failure_budget=1)
    assert stages(summary) == ALL_STAGES and record(summary)["nodes"]["host2"]["state"] == "rolled_back"


def test_a_failure_that_never_strikes_fails_the_rehearsal(rehearse):
    summary, _lines = rehearse(roce_rehearse_fail="leaf1:persist")
    assert "never came to leaf1 at persist" in summary.problem
    assert "Rehearsal FAILED" in (summary.directory / "report.html").read_text()


@pytest.mark.parametrize(
    ("fault", "words"),
    [("host9:apply", "'host9' is not in this run"), ("host1:aply", "give one of read,"), ("host1", "like host2:apply")],
)
def test_a_bad_request_for_a_failure(rehearse, fault, words):
    with pytest.raises(InvalidInput, match=words):
        rehearse(roce_rehearse_fail=fault)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"roce_devices": ["mlx5_7"]}, "no RDMA device or RDMA netdev 'mlx5_7'"),
        ({"roce_plan_digest": "0" * 64}, "the plan differs"),
        ({"roce_batches": "0"}, "roce_batches"),
    ],
)
def test_what_would_refuse_the_real_window_fails_the_rehearsal(rehearse, given, words):
    summary, lines = rehearse(**given)
    assert words in summary.problem and "FAILED" in lines[-1] and "rdmaops-rehearsal-" not in "".join(lines)


@pytest.mark.parametrize(("after", "failing"), [("roce_change", "SECOND RUN"), ("roce_rollback", "COMPARISON")])
def test_a_copy_that_drifts_fails_the_stage_that_looks_for_it(rehearse, monkeypatch, after, failing):
    def drifting(copy, name, options, check_mode=False):
        result = real(copy, name, options, check_mode)
        if name == after and options.get("state") != "open" and not check_mode and "mlx5_0" in copy.devices:
            copy.devices["mlx5_0"]["ports"]["1"]["cm_tos"] = 8
        return result

    real = Copy.run_module
    monkeypatch.setattr(Copy, "run_module", drifting)
    summary, _lines = rehearse()
    assert failing in stages(summary) and "host1" in summary.problem


def test_only_the_nodes_of_the_run_need_snapshots(rehearse, snapshots):
    (snapshots / "host2.json").unlink()
    assert stages(rehearse(roce_exclude="host2")[0]) == ALL_STAGES
    summary, _lines = rehearse(limit=["host1"])
    assert list(record(summary)["nodes"]) == ["host1"]
    assert record(summary, "neighbours/leaf1.json")["switch"]["hostname"] == "leaf1"


def test_a_difference_from_the_snapshot_is_told(rehearse, snapshots):
    edit_snapshot(snapshots, "leaf1", lambda saved: saved["switch"].update(release="5.25.0"))
    assert 'leaf1: release is "5.25.0" in the snapshot and "5.18.0" in the copy' in rehearse()[0].not_modelled


def _port(saved):
    return saved["host"]["ports"][0]


@pytest.mark.parametrize(
    ("node", "damage", "words"),
    [
        ("host2", None, "has no snapshot of it"),
        ("host2", '{"format": 1, "no', "is not valid JSON"),
        ("host2", "[]", "is not a node's snapshot"),
        ("host2", lambda saved: saved.update(format=2), "format 2; upgrade"),
        ("host2", lambda saved: saved.update(node="host7"), "is the snapshot of host7"),
        ("host2", lambda saved: saved.update(rehearsal=True), "of a rehearsal's copy"),
        ("host2", lambda saved: saved["host"].update(format=2), "format 2.*upgrade"),
        ("host2", lambda saved: saved.update(host=None, errors={"host": "no route"}), r"\(no route\)"),
        ("host2", lambda saved: saved["host"].update(netdevs=None), "has no netdevs"),
        ("host2", lambda saved: saved["host"].update(ports="eth1"), "is damaged"),
        ("host2", lambda saved: saved["host"].pop("routes"), "damaged.*lacks 'routes'"),
        ("host2", lambda saved: _port(saved)["cm"].update(tos="high"), "is damaged"),
        ("host2", lambda saved: _port(saved)["nic"]["ets"].update(prio_tc=[0]), "is damaged"),
        ("host2", lambda saved: _port(saved).update(gid_table_size=10**12), "is damaged"),
        ("leaf1", lambda saved: saved["switch"].update(config=[1]), "is damaged"),
        ("leaf1", lambda saved: saved["switch"].update(system="other"), "no model of the switch system 'other'"),
    ],
)
def test_a_bad_snapshot_is_refused_by_its_nodes_name(rehearse, snapshots, node, damage, words):
    path = snapshots / f"{node}.json"
    if callable(damage):
        edit_snapshot(snapshots, node, damage)
    elif damage:
        path.write_text(damage)
    else:
        path.unlink()
    with pytest.raises(InvalidInput, match=f"^{node}: .*{words}.*Nothing was rehearsed"):
        rehearse()


def test_a_directory_of_newer_snapshots_names_each_node(rehearse, snapshots):
    for node in KINDS:
        edit_snapshot(snapshots, node, lambda saved: saved.update(format=2))
    with pytest.raises(InvalidInput, match=r"host1: .*format 2.*host2: .*leaf1: .*upgrade"):
        rehearse()


def test_only_an_earlier_rehearsal_is_replaced(rehearse, tmp_path):
    directory = rehearse(roce_rehearse_fail="host1:read")[0].directory
    again = play_rehearsal(directory / "snapshots", KINDS, tmp_path / "evidence", roce_rehearse_fail="host2:read")[0]
    assert "host2 fails" in record(again)["reasons"][0] and len(list((directory / "snapshots").iterdir())) == 3
    (directory / "window.json").write_text('{"outcome": "confirmed"}')
    with pytest.raises(FabricError, match="files that no rehearsal wrote"):
        rehearse()
    assert record(again) == {"outcome": "confirmed"}
