"""What bnxt_en cannot show, and what firmware with service profile types derives from DCB."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic.facts import project_nic
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import run_niccli
from tests.support.modules import fail
from tests.support.snapshots import configure, node_file
from tests.unit.audit.editing import fired
from tests.unit.nic.support import (
    CONSENT,
    DISRUPT,
    ETS,
    apply_profile,
    edit,
    facts_of,
    hardware,
    hw,
    marked,
    refused,
    roll_back,
    run,
)

RULE = "/usr/lib/udev/rules.d/90-bnxt_re.rules"
MOVED = {"dscp": 40, "priority": 5, "cnp_dscp": 46, "cnp_priority": 7}


def outcomes(undone):
    return {record["setting"]: record["outcome"] for record in undone["records"]}


@pytest.fixture
def set_up_by_niccli(make_host):
    host = make_host("bnxt_en")
    with host.edit() as model:
        run_niccli(model["netdevs"]["eth1"])
    return host


def test_zeros_are_unknown_and_not_lossy(set_up_by_niccli):
    facts = facts_of(set_up_by_niccli)
    assert (facts["ets"], facts["flow_control"]["pfc"], set(facts["errors"])) == (None, None, {"ets", "pfc"})
    result = audit({"host1": node_file(set_up_by_niccli)})
    assert "nic-pfc" not in fired(result) and {"nic-pfc", "nic-scheduler"} <= set(result["unchecked"])


@pytest.mark.parametrize(("options", "setting"), [({"pfc": [4]}, "nic.flow_control"), ({"ets": ETS}, "nic.ets")])
def test_the_first_write_needs_consent_and_is_never_called_restored(set_up_by_niccli, options, setting):
    host = set_up_by_niccli
    assert "allow_irreversible" in refused(host, "nic_qos", **options, **DISRUPT)
    result = run(host, "nic_qos", **options, **CONSENT)
    later = run(host, "nic_qos", pfc=[5], **DISRUPT)
    assert outcomes(roll_back(host, later)) == {"nic.flow_control": "restored"}
    undone = roll_back(host, result)
    assert outcomes(undone) == {setting: "irreversible"} and setting in undone["warnings"][0]


def test_a_call_that_undoes_itself_says_what_it_could_not_know(set_up_by_niccli):
    set_up_by_niccli.refuse("cc/cnp_prio")
    failed = fail(set_up_by_niccli.system(), "roce_host_profile", {"devices": "all", **CONSENT})
    assert "could not be read" in failed["msg"] and "Everything" not in failed["msg"]


def test_a_lossy_profile_turns_off_the_pfc_that_it_cannot_see_or_says_that_it_did_not(set_up_by_niccli):
    assert "may be on" in run(set_up_by_niccli, "nic_qos", pfc=[])["warnings"][0]
    apply_profile(set_up_by_niccli, {"mode": "lossy"})
    assert hw(set_up_by_niccli)["pfc"] == []


@pytest.mark.parametrize(
    ("files", "warned"),
    [
        ({}, True),
        ({"/etc/bnxt_re/bnxt_re.conf": "# ENABLE_FC=0\nENABLE_FC=1\n"}, True),
        ({"/etc/bnxt_re/bnxt_re.conf": "ENABLE_FC=0\n"}, False),
        ({"/etc/udev/rules.d/90-bnxt_re.rules": ""}, False),
    ],
)
def test_broadcoms_udev_rule_is_named_unless_it_is_off(make_host, files, warned):
    host = make_host("bnxt_en")
    for path, text in {RULE: 'ACTION=="add", RUN+="/usr/bin/bnxt_re_conf.sh"\n', **files}.items():
        host.put(path, text)
    results = configure(host), run(host, "nic_qos", pfc=[3])
    assert [RULE in " ".join(result.get("warnings", [])) for result in results] == [warned] * 2
    assert ("vendor-script" in fired(audit({host.name: node_file(host)}))) == warned


def test_the_firmwares_values_are_read_and_not_the_staged_ones(make_host):
    host = make_host("bnxt_en")
    with host.edit():
        hw(host)["staged"] = {"ecn_enable": 0, "roce_prio": 1, "roce_dscp": 2, "cnp_prio": 4, "cnp_dscp": 5}
    marks = {"enabled": True, "roce_priority": 3, "roce_dscp": 26, "cnp_priority": 7, "cnp_dscp": 48}
    assert facts_of(host)["ecn"] == {"interface": "bnxt_configfs", **marks}


@pytest.mark.parametrize("profile", [None, {"mode": "lossy"}, MOVED])
def test_a_thors_priorities_follow_its_classes_as_the_plan_foretells(make_host, profile):
    host = make_host("bnxt_thor")
    projected = facts_of(host)
    for step in apply_profile(host, profile)["plan"]:
        projected = project_nic(projected, step)
    assert projected == facts_of(host)
    assert (projected["ecn"]["roce_priority"], projected["ecn"]["cnp_priority"]) == (
        (5, 7) if profile == MOVED else (3, 6)
    )
    assert hw(host)["cc"]["cnp_prio"] == 7


def test_a_thor_takes_the_default_without_debugfs(make_host):
    host = make_host("bnxt_thor")
    edit(host, debugfs_mounted=False)
    apply_profile(host, {"dscp": 40})
    assert (hw(host)["cc"]["roce_dscp"], facts_of(host)["ecn"]["cnp_priority"]) == (40, 6)


def test_a_thors_marks_return_only_if_dcb_had_them(make_host):
    host = make_host("bnxt_thor")
    first = apply_profile(host, MOVED)
    assert {"nic.ecn.roce_dscp", "nic.ecn.cnp_dscp"} <= set(marked(first, "irreversible"))
    before = hardware(host)
    second = apply_profile(host)
    assert marked(second, "irreversible") == []
    assert set(outcomes(roll_back(host, second)).values()) == {"restored"} and hardware(host) == before
    assert outcomes(roll_back(host, first))["nic.ecn.roce_dscp"] == "irreversible"


def test_marks_that_a_thor_would_refuse_are_refused_first(make_host):
    host = make_host("bnxt_thor")
    configure(host)
    assert not run(host, "nic_ecn", cnp_priority=6)["changed"]
    assert "alone in class 2" in refused(host, "nic_ecn", cnp_priority=5)
    assert "map DSCP 46" in refused(host, "nic_ecn", cnp_dscp=46)


def test_a_thors_scheduler_is_replaced_if_roce_misses_its_queue(make_host):
    host = make_host("bnxt_thor")
    run(host, "nic_qos", ets={**ETS, "prio_tc": [1, 1, 1, 0, 1, 1, 2, 1]}, **CONSENT)
    assert "nic-congestion-marks" in fired(audit({host.name: node_file(host)}))
    configure(host)
    assert hw(host)["ets"]["prio_tc"] == ETS["prio_tc"]
