"""An audit that was given no profile."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.discover.unstated import audit_as_it_runs
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.page import report_html
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.report.terminal import summary
from lab.sim.fabric import Fabric
from tests.support.snapshots import configure, node_files


def pressing(result):
    return [finding for finding in result["findings"] if finding["severity"] != "info"]


def test_it_leads_with_the_profile_that_runs_and_shows_no_link_red(nodes, tmp_path):
    result = audit_as_it_runs(nodes)
    assert [finding["rule"] for finding in pressing(result)] == ["profile-unstated"]
    assert {link["status"] for link in result["topology"]["links"]} == {"pass"}
    lines = summary(result)
    assert "lossless RoCE at DSCP 40 on priority 5" in lines[1] and "rdmaops.fabric.discover" in lines[2]
    header = report_html(tmp_path, result, nodes).partition('<header id="verdict"')[2].partition("</header>")[0]
    assert "a profile that the inventory does not state" in header and "rdmaops.fabric.discover" in header


def test_an_outliers_fix_leads_to_the_fabrics_class_and_not_to_the_defaults(nodes):
    nodes["host2"]["host"]["ports"][0]["nic"]["flow_control"]["pfc"] = []
    lead, fault = pressing(audit_as_it_runs(nodes))
    assert (lead["rule"], fault["rule"], fault["node"]) == ("profile-unstated", "nic-pfc", "host2")
    assert fault["evidence"]["wanted"] == [5] and fault["fix"].startswith("First state the profile")


def test_no_fix_aims_at_the_defaults_where_only_the_priority_is_clear(nodes):
    for host in (node["host"] for node in nodes.values() if "host" in node):
        host["ports"][0]["cm"]["tos"] = 0
        for application in host["applications"].values():
            application["values"] = {}
    lead, *rest = audit_as_it_runs(nodes)["findings"]
    assert "PFC on priority 5" in lead["summary"] and "discover" in lead["fix"]
    assert rest and all(finding["fix"].startswith("State the profile and audit again") for finding in rest)


def test_a_profile_that_was_given_is_what_counts_even_if_it_is_the_default(nodes):
    for node in nodes.values():
        node["intent"]["profile_given"] = True
    assert audit_as_it_runs(nodes) == audit(nodes)


def test_the_inventorys_profile_fills_in_for_saved_snapshots_that_had_none(nodes):
    stated = {**nodes["host1"]["intent"], "profile": {"dscp": 40, "priority": 5}, "profile_given": True}
    assert audit_as_it_runs(nodes, stated_now=lambda node: stated)["verdict"] == "pass"


@pytest.mark.parametrize(("on_hosts", "on_switch"), [(None, None), ({"mode": "lossy"}, {}), ({"version": 1}, {})])
def test_fresh_nodes_and_a_fault_on_every_host_are_no_profile(tmp_path, on_hosts, on_switch):
    fabric = Fabric.create(tmp_path)
    for nodes, profile in ((fabric.hosts, on_hosts), (fabric.switches, on_switch)):
        for node in nodes if profile is not None else ():
            configure(node, profile)
    saved = node_files(fabric)
    assert audit_as_it_runs(saved) == audit(saved)
