"""Grouping, waivers, the exit status, and files that make no sense."""

import json
import random

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit import names, window
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.options import failure, parse_fail_on
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit, planned_nodes
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.saved import load_saved
from tests.unit.audit.editing import GONE, HOSTS, audited, each, faults, put

NO_PFC = each(HOSTS, "host ports 0 nic flow_control pfc", [])


@pytest.mark.parametrize(
    ("given", "folded"),
    [
        ("host2 host10 host1 host3", "host[1-3,10]"),
        ("gpu008 gpu009 gpu010", "gpu[008-010]"),
        ("r1n1 r1n2 r1n3 r2n1 store", "r1n[1-3],r2n1,store"),
        ("n1 n01 n02", "n[01,1,02]"),
        ("a[1] b", "a[1],b"),
    ],
)
def test_a_range_stands_for_exactly_its_names(given, folded):
    assert names.fold(given.split()) == folded
    patterns = names.split(folded)
    strangers = ["host4", "host01", "gpu8", "gpu011", "r2n2", "n2", "n3"]
    assert [
        name for name in (*given.split(), *strangers) if any(names.matches(name, item) for item in patterns)
    ] == given.split()


def test_500_hosts_with_one_fault_make_one_finding(nodes):
    put("host services lldpad", True)(nodes)
    put("eth1 addresses", [])(nodes)
    put("host netdevs eth2 addresses", [])(nodes)
    result = audit({f"gpu{number:03}": nodes["host2"] for number in range(1, 501)})
    assert ("lldpad", "gpu[001-500]") in faults(result) and len(result["findings"]) <= 3


def test_effects_are_listed_under_their_cause(nodes):
    (finding,) = audited(nodes, NO_PFC)["findings"]
    assert (finding["rule"], finding["node"], finding["target"], finding["peers"]) == (
        "nic-pfc",
        "host[1-4]",
        "eth1",
        ["leaf1"],
    )
    assert [effect["rule"] for effect in finding["effects"]] == ["link-pfc"]


@pytest.mark.parametrize("node", ["host[1-2]", "host[1:2]", "host1, host2", ["host1", "host2"], "*[1,2]"])
def test_a_waiver_splits_a_group(nodes, node):
    result = audited(nodes, NO_PFC, waivers=[{"rule": "NIC_PFC", "node": node, "reason": "to be replaced"}])
    assert [(item["node"], item["waived"]) for item in result["findings"]] == [
        ("host[3-4]", None),
        ("host[1-2]", "to be replaced"),
    ]
    assert (result["verdict"], result["counts"]["error"], result["counts"]["waived"]) == ("error", 1, 1)


def test_a_waived_fault_marks_nothing_and_fails_nothing(nodes):
    result = audited(nodes, NO_PFC, waivers={"rule": "nic-pfc", "node": "all", "reason": "a test bed"})
    assert result["verdict"] == "pass" and failure(result, parse_fail_on("info")) == ""
    assert {link["status"] for link in result["topology"]["links"]} == {"pass"}


@pytest.mark.parametrize(
    ("waivers", "words"),
    [
        ("nic-pfc", "is not a list"),
        (["nic-pfc"], "is not a mapping"),
        ([{"rule": "nic-pfc", "node": "host1", "reason": " "}], "has no reason"),
        ([{"rule": "nic-pcf", "node": "host1", "reason": "x"}], "did you mean nic-pfc"),
        ([{"rule": "nic-pfc", "nodes": "host1", "reason": "x"}], "did you mean node"),
    ],
)
def test_bad_waivers_are_refused(waivers, words):
    with pytest.raises(InvalidInput, match=words):
        audit({}, waivers=waivers)


@pytest.mark.parametrize(
    ("fail_on", "fails"),
    [
        ("error", False),
        ("Warnings", True),
        ("unknown", True),
        ("error,unknown", False),
        (["warning"], True),
        (False, False),
    ],
)
def test_fail_on(nodes, fail_on, fails):
    assert bool(failure(audited(nodes, put("host services lldpad", True)), parse_fail_on(fail_on))) == fails


def test_an_audit_that_read_nothing_fails_and_a_wrong_severity_is_refused():
    assert "could read no node" in failure(audit({"host1": {}}), parse_fail_on("error"))
    with pytest.raises(InvalidInput, match="roce_audit_fail_on: 'fatal'"):
        parse_fail_on("fatal")


def test_a_part_that_was_not_read_makes_its_rules_unknown(nodes):
    result = audited(nodes, put("port cm", None), put("host unreadable", {"ports.mlx5_0/1.cm": "this needs root"}))
    assert faults(result) == [("not-checked", "host2")] and "this needs root" in result["findings"][0]["summary"]
    unknown = {rule["rule"] for rule in result["rules"] if rule["status"] == "unknown"}
    assert unknown == {"cm-v1-routed", "cm-version", "cm-tos", "dscp-as-tos", "not-checked"}


def paths_in(value, path, depth):
    items = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, item in list(items)[:40]:
        yield f"{path} {key}"
        if depth and key not in ("map", "counters", "status", "operational", "running", "value", "swp3", "swp4"):
            yield from paths_in(item, f"{path} {key}", depth - 1)


@pytest.mark.parametrize("name", ["host2", "leaf1"])
def test_no_damage_to_a_file_gives_a_traceback(name, nodes):
    small = json.dumps({key: nodes[key] for key in ("host1", "host2", "leaf1", "spine1")})
    draw, paths = random.Random(1), [name, *paths_in(nodes[name], name, 6)]
    for path in draw.sample(paths, 150):
        damaged, junk = json.loads(small), draw.choice([GONE, None, "junk", -7, 1e999, [], [[]], {}, {"a": {}}])
        result = audited(damaged, put(path, junk), previous=damaged)
        assert json.dumps(result) and window.new_errors(result, result) == [], (path, junk)
        assert window.lossless_hosts(planned_nodes(damaged)) <= window.neighbours(damaged).keys()


def test_of_several_files_the_newest_that_was_read_counts(nodes, tmp_path):
    for number, (errors, year) in enumerate([({}, 2020), ({}, 2022), ({"host": "unreachable"}, 2024), ({}, 2021)]):
        (tmp_path / str(number)).mkdir()
        text = json.dumps({**nodes["host1"], "errors": errors, "taken_at": str(year)})
        (tmp_path / f"{number}/host1.json").write_text(text, encoding="utf-8-sig")
    (tmp_path / "0/host9.json").write_text(json.dumps({**nodes["host2"], "format": 2}))
    loaded, damaged = load_saved([tmp_path], "roce_snapshots_dir")
    assert loaded["host1"]["taken_at"] == "2022" and "upgrade the collection" in damaged["host9"]
    (tmp_path / "plan.json").write_text("{}")
    with pytest.raises(InvalidInput, match="holds no node's snapshot"):
        load_saved([tmp_path], "roce_snapshots_dir")
