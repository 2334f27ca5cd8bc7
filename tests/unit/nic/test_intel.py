"""Under DSCP trust an E810 keeps each priority in the class of its number, and may have only four."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from tests.support.snapshots import configure, healthy_fabric, node_files
from tests.unit.audit.editing import faults
from tests.unit.nic.support import CONSENT, DISRUPT, ETS, apply_profile, hardware, hw, refused, roll_back, run


def service(host):
    """By class: its share, or strict."""
    ets = hw(host)["ets"]
    return [share if tsa == "ets" else tsa for tsa, share in zip(ets["tsa"], ets["bw"])]


def test_the_default_serves_each_priority_in_its_own_class_and_follows_a_new_profile(make_host):
    host = make_host("ice")
    configure(host)
    assert service(host) == [45, 1, 1, 50, 1, 1, "strict", 1]
    configure(host, {"priority": 4})
    assert service(host) == [45, 1, 1, 1, 50, 1, "strict", 1]


@pytest.mark.parametrize("provisioned", [False, True])
def test_a_sites_shares_are_kept_and_return_after_a_reboot(make_host, provisioned):
    host, site = make_host("ice"), [15, 1, 1, 80, 1, 1, "strict", 1]
    if provisioned:
        configure(host)
    run(host, "nic_qos", ets={"bandwidth": {0: 15, 3: 80}} if provisioned else ETS, **DISRUPT)
    configure(host)
    host.reboot()
    assert (service(host), configure(host)["changed"]) == (site, False)


def test_stated_shares_mean_what_they_do_on_other_nics(make_host):
    host, settings = make_host("ice"), {"qos": {"ets": {"bandwidth": {0: 20, 1: 80}}}}
    apply_profile(host, settings=settings)
    assert service(host) == [15, 1, 1, 80, 1, 1, "strict", 1]
    assert not apply_profile(host, settings=settings)["changed"]
    with pytest.raises(InvalidInput, match="total 130"):
        apply_profile(host, settings={"qos": {"ets": {"bandwidth": {1: 80}}}})


def test_keeping_ets_leaves_no_class_without_a_share(make_host):
    host, settings = make_host("ice"), {"qos": {"ets": "keep"}}
    apply_profile(host, settings=settings)
    assert service(host) == [13, 13, 13, 13, 12, 12, 12, 12]
    assert not apply_profile(host, settings=settings)["changed"]


@pytest.mark.parametrize(
    ("driver", "after"), [("ice", [15, 1, 1, 80, 1, 1, "strict", 1]), ("ice_4tc", [18, 1, 1, 80] + ["strict"] * 4)]
)
def test_a_scheduler_survives_the_first_dscp_entry_and_a_rollback(make_host, driver, after):
    host = make_host(driver)
    run(host, "nic_qos", ets=ETS, pfc=[3], **DISRUPT)
    before = hardware(host)
    result = run(host, "nic_qos", dscp_map={26: 3}, **DISRUPT)
    assert (service(host), hw(host)["pfc"]) == (after, [3])
    roll_back(host, result)
    assert hardware(host) == before


def test_a_priority_map_that_the_driver_would_ignore_is_refused(make_host):
    host = make_host("ice")
    assert "leave prio_tc out" in refused(host, "nic_qos", dscp_map={26: 3}, ets=ETS, **DISRUPT)
    run(host, "nic_qos", dscp_map={26: 3}, ets={"bandwidth": [20, 0, 0, 80, 0, 0, 0, 0]}, **DISRUPT)
    assert "leave prio_tc out" in refused(host, "nic_qos", ets={"prio_tc": {3: 1}}, **DISRUPT)
    run(host, "nic_qos", trust="pcp", ets=ETS, **DISRUPT)
    assert hw(host)["ets"]["prio_tc"] == ETS["prio_tc"]


def test_four_classes_give_cnps_the_highest_that_is_free_and_say_so(make_host):
    host = make_host("ice_4tc")
    reasons = [gap["reason"] for gap in configure(host)["not_applied"]]
    assert (hw(host)["app"], service(host)[:4]) == ([[26, 3], [48, 2]], [49, 1, "strict", 50])
    assert any("CNPs take priority 2" in reason for reason in reasons)


def test_a_priority_beyond_the_classes_is_refused_before_any_write(make_host):
    host = make_host("ice_4tc")
    assert "0 to 3" in refused(host, "nic_qos", dscp_map={26: 3, 48: 6}, **DISRUPT)
    assert "0 to 3" in refused(host, "roce_host_profile", profile={"priority": 5}, **CONSENT)


def test_a_fabric_with_four_classes_and_a_thor_passes(tmp_path):
    result = audit(node_files(healthy_fabric(tmp_path, hosts=2, driver=["ice_4tc", "bnxt_thor"])))
    assert (faults(result), result["verdict"]) == ([], "pass")
    assert "fail" not in {trace["verdict"] for trace in result["traces"]}
