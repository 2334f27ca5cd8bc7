"""Folding must shorten the report without hiding what differs."""

from itertools import combinations

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.change import node_groups, plan_groups, proof_rows
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.comparison import differences
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.hosts import gid_tables
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.links import ROWS, bad_links
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.picture import draw
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.text import value_text
from tests.unit.report.inputs import lose, proof, window


def topology(hosts, leaves, spines, prefix=""):
    tiers = [
        [f"{prefix}{kind}{number + 1}" for number in range(count)]
        for kind, count in (("host", hosts), ("leaf", leaves), ("spine", spines))
    ]
    pairs = [(host, tiers[1][number % leaves]) for number, host in enumerate(tiers[0]) if leaves]
    pairs += [(leaf, spine) for leaf in tiers[1] for spine in tiers[2]]
    return {
        "nodes": {
            name: {"kind": "switch" if tier else "host", "tier": tier, "readable": True, "status": "pass"}
            for tier, names in enumerate(tiers)
            for name in names
        },
        "links": [link(*pair) for pair in pairs],
    }


def link(lower, upper, status="pass"):
    return {"a": {"node": lower, "port": "eth1"}, "b": {"node": upper, "port": "swp1"}, "status": status, "rules": []}


def boxes(picture):
    return {box.name: box for band in picture.bands for box in band.boxes}


@pytest.mark.parametrize("prefix", ["", "datacentre-1-hall-2-row-17-"])
@pytest.mark.parametrize(
    "size", [(1, 0, 0), (0, 3, 1), (4, 2, 1), (10, 1, 0), (40, 4, 2), (500, 0, 0), (2000, 200, 70)]
)
def test_boxes_stay_on_the_canvas_and_off_each_other(size, prefix):
    picture = draw(topology(*size, prefix))
    placed = list(boxes(picture).values())

    assert 0 < len(placed) <= 128
    for box in placed:
        assert 0 <= box.x < box.x + box.width <= picture.width and box.y + box.height <= picture.height
    for a, b in combinations(placed, 2):
        assert a.x + a.width <= b.x or b.x + b.width <= a.x or a.y + a.height <= b.y or b.y + b.height <= a.y


def test_the_leaf_with_a_bad_link_survives_the_limit():
    fabric = topology(2000, 200, 4)
    fabric["links"][199]["status"] = "error"
    drawn = boxes(draw(fabric))

    assert (drawn["leaf200"].note_status, drawn["leaf200"].note) == ("error", "1/10 bad")
    assert drawn["137 more"].status == "pass"


def test_hosts_without_a_leaf_are_not_lost_in_the_fold():
    fabric = topology(40, 2, 0)
    del fabric["links"][:3]
    assert boxes(draw(fabric))["3 nodes"].title == "host[1-3]"


def test_a_bad_cable_marks_its_bundle_and_a_peer_link_is_drawn():
    fabric = topology(2, 2, 0)
    fabric["links"] += [link("host1", "leaf1", "warning"), link("leaf1", "leaf2", "error")]
    assert [line.status for line in draw(fabric).lines] == ["pass", "warning", "error"]


def test_a_common_fault_does_not_hide_a_rare_one():
    fabric = topology(1000, 50, 0)
    for one in fabric["links"]:
        one.update(status="error", rules=["common"])
    fabric["links"][777]["rules"] = ["rare"]
    rows = bad_links(fabric)

    assert (rows[0].rules, rows[0].ends) == (["rare"], [("host778", "eth1"), ("leaf28", "swp1")])
    assert len(rows) <= ROWS and sum(row.count for row in rows) == 1000


def test_a_host_with_shifted_gids_gets_its_own_table(healthy):
    healthy["host3"]["host"]["ports"][0]["gids"][-1]["index"] = 9
    healthy["host4"]["host"]["ports"][0]["gids"] = None
    tables = gid_tables(healthy, audit(healthy))

    assert [table.nodes for table in tables] == [["host1", "host2"], ["host3"], ["host4"]]
    assert [row["index"] for row in tables[1].rows if "rdma_cm" in row["users"]] == [9]
    assert "not read" in tables[2].rows[0]["problem"]


def test_plans_fold_only_where_they_are_the_same(factory):
    next(step for step in factory["host2"]["plan"] if step["setting"] == "cm.tos")["before"] = 4
    plans = {tuple(plan.nodes): plan for plan in plan_groups(window(factory))}

    assert set(plans) == {("host1", "host3", "host4"), ("host2",), ("leaf1", "leaf2", "spine1")}
    assert ("cm.tos", "4", "106") in [write[:3] for write, targets in plans["host2",].writes]


def test_the_lost_node_comes_first_with_its_reason(factory):
    lost = {"host4": {"state": "unreachable", "detail": "no route", "restores_at": "2026-01-01T03:20:00Z"}}
    first, *rest = node_groups(window(factory, "rollback_incomplete", lost))

    assert (first.nodes, first.details) == (["host4"], ["host4: no route"])
    assert [group.nodes for group in rest] == [["host1", "host2", "host3"], ["leaf1", "leaf2", "spine1"]]


def test_each_kind_of_traffic_fault_comes_before_any_repeat():
    rows = proof_rows(proof("cm_v1", "cm_v1", "cm_v1", "dscp_rewritten", passes=1))
    assert [row["fault"] for row in rows] == ["cm_v1", "dscp_rewritten", "cm_v1", "cm_v1", None]


def test_a_fault_is_gone_only_where_it_was_looked_for_again(healthy):
    def with_v1_on(*names):
        for name in ("host1", "host2", "host3"):
            healthy[name]["host"]["ports"][0]["cm"]["mode"] = 1 if name in names else 2
        return healthy

    before = audit(with_v1_on("host1", "host2", "host3"))
    nodes = with_v1_on("host1")
    nodes["host4"]["host"]["ports"][0]["cm"]["mode"] = 1
    found = differences(before, audit(lose(nodes, "host3")))

    fates = {item.fate: item.nodes for item in found if item.finding["rule"] == before["findings"][0]["rule"]}
    assert fates == {"new": ["host4"], "remains": ["host1"], "gone": ["host2"], "not checked again": ["host3"]}


def test_a_map_folds_only_consecutive_keys_with_one_value():
    assert value_text({"map": {"10": 1, "8": 1, "9": 1, "12": 1, "13": 2}}) == "map: {8-10: 1, 12: 1, 13: 2}"


def test_ports_that_lack_a_setting_for_one_reason_share_a_line(factory):
    factory["host1"]["not_applied"] = [
        {"setting": "nic.ecn", "target": port, "reason": f"{port} has no ECN"} for port in ("eth1", "eth2")
    ]
    assert plan_groups(window(factory))[0].not_applied == [(("nic.ecn", "it has no ECN"), ["eth1", "eth2"])]


def test_a_plan_shows_only_the_lines_of_a_file_that_change(factory):
    step = next(step for step in factory["host1"]["plan"] if step["target"] == "/etc/nccl.conf")
    step.update(
        before={"content": "TOKEN=private\nNCCL_IB_TC=0\n"}, after={"content": "TOKEN=private\nNCCL_IB_TC=106\n"}
    )
    (write,) = [write for write, targets in plan_groups(window(factory))[0].writes if targets == ["/etc/nccl.conf"]]
    assert (write.before, write.after) == ("present\n- NCCL_IB_TC=0", "edited\n+ NCCL_IB_TC=106")


@pytest.mark.parametrize(("bad", "statuses"), [(1, ["pass", "error"]), (50, ["error"])])
def test_bad_uplinks_of_a_grid_are_drawn_singly_or_mark_its_trunk(bad, statuses):
    fabric = topology(1000, 64, 32)
    for one in fabric["links"][-bad:]:
        one["status"] = "error"
    lines = draw(fabric).lines

    assert [line.status for line in lines] == statuses
    assert lines[0].caption == f"2,048 links, {bad} not passing"
