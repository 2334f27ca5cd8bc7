"""The profile keeps a site's tuning that the audit passes, across a reboot too."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from tests.support.snapshots import configure, node_file
from tests.unit.audit.editing import fired
from tests.unit.nic.support import CONSENT, DRIVERS, ETS, hw, run

# test_intel.py has the same for ice, whose classes are fixed.
FREE_CLASSES = [driver for driver in DRIVERS if driver != "ice"]
SITE = {**ETS, "bandwidth": [10, 90] + [0] * 6}
DEFAULT = {**ETS, "bandwidth": [50, 50] + [0] * 6}


def scheduler(host, netdev="eth1"):
    ets = hw(host, netdev)["ets"]
    return {"prio_tc": ets["prio_tc"], "tsa": ets["tsa"], "bandwidth": ets["bw"]}


def rules(host):
    return fired(audit({host.name: node_file(host)}))


@pytest.mark.parametrize("driver", FREE_CLASSES)
@pytest.mark.parametrize("provisioned", [False, True])
def test_a_sites_scheduler_is_kept_and_returns_after_a_reboot(make_host, driver, provisioned):
    host = make_host(driver)
    if provisioned:
        configure(host)
    run(host, "nic_qos", ets=SITE, **CONSENT)
    assert "nic-scheduler" not in rules(host)
    assert "nic.ets" not in [step["setting"] for step in configure(host)["plan"]]
    assert scheduler(host) == SITE
    host.reboot()
    assert scheduler(host) == SITE
    assert not configure(host)["changed"]


def test_each_nic_is_judged_by_itself(make_host):
    host = make_host(nics=2)
    run(host, "nic_qos", devices="eth2", ets=SITE)
    configure(host)
    assert (scheduler(host), scheduler(host, "eth2")) == (DEFAULT, SITE)


@pytest.mark.parametrize("driver", FREE_CLASSES)
@pytest.mark.parametrize(("cnp_priority", "cnp_class"), [(6, 2), (3, 0)])
def test_a_factory_fresh_nic_gets_the_default(make_host, driver, cnp_priority, cnp_class):
    host = make_host(driver)
    configure(host, {"cnp_priority": cnp_priority})
    assert scheduler(host) == {**DEFAULT, "prio_tc": [0, 0, 0, 1, 0, 0, cnp_class, 0]}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"bandwidth": [100] + [0] * 7},
        {"bandwidth": [0, 100] + [0] * 6},
        {"prio_tc": [0, 0, 0, 1, 0, 0, 0, 0]},
        {"prio_tc": [0, 0, 0, 2, 0, 0, 2, 0]},
        {"prio_tc": [0, 0, 0, 3, 0, 0, 6, 0], "tsa": ["vendor"] * 8, "bandwidth": [0] * 8},
        {"prio_tc": list(range(8)), "tsa": ["strict"] * 8, "bandwidth": [0] * 8},
    ],
)
def test_a_tuned_scheduler_is_replaced_exactly_when_the_audit_reports_it(make_host, change):
    host, tuned = make_host(), {**SITE, **change}
    run(host, "nic_qos", ets=tuned)
    reported = "nic-scheduler" in rules(host)
    configure(host)
    assert scheduler(host) == (DEFAULT if reported else tuned)


def test_the_default_scheduler_and_pfc_follow_roce_to_a_new_priority(make_host):
    host = make_host()
    configure(host)
    configure(host, {"priority": 4})
    assert (scheduler(host)["prio_tc"], hw(host)["pfc"]) == ([0, 0, 0, 0, 1, 0, 2, 0], [4])


def test_the_inventory_outranks_the_sites_tuning(make_host):
    host = make_host()
    run(host, "nic_qos", ets=SITE, pfc=[3, 4], **CONSENT)
    run(host, "roce_host_profile", settings={"qos": {"ets": {"bandwidth": {0: 20, 1: 80}}, "pfc": [3]}}, **CONSENT)
    assert (scheduler(host), hw(host)["pfc"]) == (ETS, [3])


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize(("tuned", "after"), [([3, 4], [3, 4]), ([3, 6], [3]), ([4], [3])])
def test_other_lossless_priorities_stay_if_the_audit_passes_them(make_host, driver, tuned, after):
    host = make_host(driver)
    configure(host)
    run(host, "nic_qos", pfc=tuned, **CONSENT)
    assert ("nic-pfc" in rules(host)) == (tuned != after)
    configure(host)
    host.reboot()
    assert hw(host)["pfc"] == after


def test_tuning_that_the_profile_does_not_name_is_not_planned(make_host):
    host = make_host("mlx5_ofed")
    configure(host)
    run(host, "nic_qos", dscp_map={10: 5}, cable_length=30, buffers={"sizes": {0: 65536}}, **CONSENT)
    run(host, "nic_ecn", priorities=[3, 4], dcqcn={"rp_ai_rate": 50})
    assert configure(host)["plan"] == []
