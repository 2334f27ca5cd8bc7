"""The window's proof on stock hosts, whose captures are blind: what it confirms, and what stops it before a write."""

import pytest

from lab.sim.fabric import Fabric
from tests.support.traffic import TrafficController
from tests.support.window import CHANGE

DRIVERS = ("mlx5", "mlx5_ofed", "bnxt_en", "ice", "unknown")


def stops_unwritten(fabric, site, **variables):
    """The words with which the window stops at its baseline."""
    before = fabric.state()
    played = site.play("change_window", **variables)
    assert played.outcome == "refused" and list(site.proofs) == ["baseline"], played.text
    assert fabric.state() == before and not any(host.writes() for host in fabric.hosts)
    return played.ending.problem


@pytest.mark.parametrize("driver", DRIVERS)
def test_on_fresh_nics_wire_stops_before_any_write_and_the_default_confirms_on_counters(tmp_path, driver):
    fabric = Fabric.create(tmp_path, driver=driver)
    assert "wire cannot be had" in stops_unwritten(fabric, TrafficController(fabric), roce_proof="wire")

    site = TrafficController(fabric)
    played = site.play("change_window")
    assert played.outcome == "confirmed" and list(site.proofs) == ["baseline", "canary", "proof"], played.text
    rows = site.proofs["proof"]["rows"]
    assert [(row["verdict"], row["evidence"], row["encapsulation"]) for row in rows] == [("pass", "counters", None)] * 4
    # Neither Intel's driver nor an unknown one counts by priority.
    by_switch = driver in ("ice", "unknown")
    assert [place.split(":")[0] for place in rows[0]["counted_by"]] == (
        ["leaf1 swp2"] if by_switch else ["host1", "host2"]
    )
    assert played.ending.record["proof"]["required"] == "auto"
    page = (tmp_path / "evidence" / CHANGE / "report.html").read_text()
    assert "the counters of its priority" in page and ("stood in" in page) == by_switch and "Wire proof" not in page


def test_a_row_that_fails_on_rdma_cm_alone_still_shows_that_wire_cannot_be_had(tmp_path):
    fabric = Fabric.create(tmp_path)
    site = TrafficController(fabric)
    assert "cannot be seen" in stops_unwritten(fabric, site, roce_proof="wire", roce_verify_paths="cm")
    assert {row["fault"] for row in site.proofs["baseline"]["rows"]} == {"cm_v1"}


@pytest.mark.parametrize(
    ("firewall", "level", "words"),
    [
        ({"tcp": "reject"}, "traffic", "Open TCP port 18515 in the firewall of host2"),
        ({"tcp": "drop"}, "auto", "Open TCP port 18515 in the firewall of host2"),
        ({"udp": "drop"}, "traffic", "admit UDP port 4791"),
    ],
)
def test_a_firewall_is_named_before_any_write(tmp_path, firewall, level, words):
    fabric = Fabric.create(tmp_path)
    with fabric.host("host2").edit() as model:
        model["firewall"] = firewall
    assert words in stops_unwritten(fabric, TrafficController(fabric), roce_proof=level)


def test_nics_without_counters_need_their_switch(tmp_path):
    fabric = Fabric.create(tmp_path, driver="ice")
    problem = stops_unwritten(fabric, TrafficController(fabric, with_switches=False))
    assert "not known to count bytes by priority" in problem and "leaf1 was not read" in problem


@pytest.mark.parametrize("driver", ["mlx5", "bnxt_en", "ice"])
def test_other_traffic_that_would_hide_the_final_proof_stops_the_baseline(tmp_path, driver):
    fabric = Fabric.create(tmp_path, driver=driver)
    with fabric.host("host2").edit() as model:
        model["other_traffic"] = [[0, 40 * 10**9]]
    assert "as heavy as the test" in stops_unwritten(fabric, TrafficController(fabric))


@pytest.mark.parametrize(("driver", "words"), [("bnxt_en", "other traffic on host2"), ("mlx5", "would fail at host2")])
def test_a_fresh_peer_outside_the_run_stops_the_baseline(tmp_path, driver, words):
    fabric = Fabric.create(tmp_path, driver=driver)
    assert words in stops_unwritten(fabric, TrafficController(fabric), limit={"host1", "leaf1"})


def test_the_switch_stands_in_for_counters_that_do_not_see_rdma(tmp_path):
    fabric = Fabric.create(tmp_path)
    with fabric.host("host2").edit() as model:
        model["netdevs"]["eth1"]["statistics"] = {
            f"{way}x_prio{number}_bytes": 7 for way in "rt" for number in range(8)
        }
    assert "counted only 0 of" in stops_unwritten(fabric, TrafficController(fabric), roce_verify_switch_counters=False)
    site = TrafficController(fabric)
    assert site.play("change_window").outcome == "confirmed"
    assert site.proofs["proof"]["rows"][0]["counted_by"] == ["host1:mlx5_0/1", "leaf1 swp2"]


def test_a_canary_that_cannot_be_proved_stops_the_window_though_it_failed_before(tmp_path):
    fabric = Fabric.create(tmp_path)
    site = TrafficController(fabric, with_switches=False)
    site.before["apply", "host1"] = lambda: fabric.host("host1").refuse("ethtool -S")
    played = site.play("change_window")
    assert site.proofs["baseline"]["nodes"]["host1"] == "fail"
    assert played.outcome == "rolled_back" and "the canary host1 cannot be proved" in played.ending.problem
    assert not fabric.host("host2").writes()


@pytest.mark.parametrize("profile", [{"priority": 5, "dscp": 40}, {"mode": "lossy"}])
def test_other_profiles_are_proved_by_counters_too(tmp_path, profile):
    site = TrafficController(Fabric.create(tmp_path, hosts=3, driver=["mlx5", "bnxt_en", "ice"]))
    played = site.play("change_window", roce_profile=profile, roce_batches="100%")
    assert played.outcome == "confirmed" and site.proofs["proof"]["evidence"] == "counters", played.text


def test_a_wrong_tos_that_muddles_a_ready_switchs_queues_is_no_reason_to_stop(tmp_path):
    fabric = Fabric.create(tmp_path, driver="ice")
    assert not fabric.host("leaf1").run_module("nvue_roce_profile", {"allow_disruption": True})["failed"]
    site = TrafficController(fabric)
    assert site.play("change_window", roce_batches="100%").outcome == "confirmed"
    assert {row["fault"] for row in site.proofs["baseline"]["rows"]} == {"unclear_counters", "cm_tos"}
