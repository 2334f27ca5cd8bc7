"""A factory-fresh NIC of every kind takes the default profile, whatever the release of the host's tools."""

import errno

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator import models
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import DSCP, run_doroce
from tests.support.modules import fail
from tests.support.snapshots import configure, node_file
from tests.unit.audit.editing import faults
from tests.unit.nic.support import (
    CONSENT,
    DISRUPT,
    ETS,
    apply_profile,
    edit,
    edit_link,
    excused,
    facts_of,
    hardware,
    hw,
    refused,
    roll_back,
    run,
)


@pytest.mark.parametrize("mode", ["lossless", "lossy"])
@pytest.mark.parametrize("driver", [*models.DRIVERS, *models.VARIANTS])
def test_a_fresh_nic_takes_the_default_audits_clean_reboots_and_rolls_back(make_host, driver, mode):
    host, profile = make_host(driver), {"mode": mode}
    edit(host, slow_dcb_reads=True)
    before = hardware(host)
    result = apply_profile(host, profile)
    assert roll_back(host, result)["outcome"] == "restored"
    assert excused(hardware(host), result) == excused(before, result)

    configure(host, profile)
    configured = hardware(host)
    assert (hw(host)["pfc"], [26, 3] in hw(host)["app"]) == ([3] if mode == "lossless" else [], True)
    assert hw(host)["ets"]["bw"][hw(host)["ets"]["prio_tc"][3]] == 50
    audited = audit({host.name: node_file(host, profile)})
    assert [fault for fault in faults(audited) if "link-unknown" not in fault] == []
    assert not [rule for rule in audited["unchecked"] if rule.startswith("nic-")]
    host.reboot()
    assert hardware(host) == configured
    assert not configure(host, profile)["changed"]


def test_a_write_that_dcb_could_not_confirm_is_judged_by_the_read_back(make_host):
    host = make_host("unknown")
    edit(host, slow_dcb_reads=True)
    run(host, "nic_qos", buffers={"sizes": {0: 4096}})
    assert hw(host)["buffers"]["size"][0] == 4096
    host.refuse("dcb ets set", errno.EPROTO)
    assert "reads back" in fail(host.system(), "nic_qos", {"devices": "all", "ets": ETS})["msg"]


@pytest.mark.parametrize("release", [[5, 15], [6, 1], [7, 1]])
def test_an_object_that_the_driver_omits_is_unsupported(make_host, release):
    host = make_host("unknown")
    edit(host, iproute2=release)
    edit_link(host, dcb_omits=["buffer", "ets"])
    facts = facts_of(host)
    assert ({"buffers", "ets"} <= set(facts["unsupported"]), facts["errors"]) == (True, {})
    apply_profile(host)
    assert hw(host)["pfc"] == [3]


@pytest.mark.parametrize("release", [[4, 17], [4, 21], [4, 34], [4, 35]])
def test_every_mstreg_reads_and_writes_the_registers(make_host, release):
    host = make_host()
    host.remove_tools("mlxreg")
    with host.edit() as model:
        model["mstflint"] = release
        run_doroce(model["netdevs"]["eth1"])
    assert facts_of(host)["trust_register"] == "dscp"
    run(host, "nic_ecn", roce_accl={"roce_tx_window_en": False})
    run(host, "nic_qos", trust="pcp", **CONSENT)
    assert hw(host)["accl"]["roce_tx_window_en"] == 0 and hw(host)["trust"] != DSCP


def test_mft_is_tried_for_a_card_that_mstflint_does_not_know(make_host):
    host = make_host()
    edit_link(host, needs_mstflint=[4, 30])
    run(host, "nic_firmware", values={"CNP_DSCP": 46})
    run(host, "nic_ecn", roce_accl={"roce_tx_window_en": True})
    assert (hw(host)["nv"]["next"], hw(host)["accl"]["roce_tx_window_en"]) == ({"CNP_DSCP_P1": 46}, 1)
    host.remove_tools("mlxconfig", "mlxreg")
    errors = facts_of(host)["errors"]
    assert "mstreg" in errors["trust_register"] and "mstconfig" in errors["firmware"]


def test_secure_boot_names_the_module_that_the_firmware_tools_need(make_host):
    host = make_host()
    edit(host, lockdown=True)
    assert "mstflint_access" in refused(host, "nic_ecn", cnp_dscp=46)
    assert "mstflint_access" in refused(host, "nic_firmware", values={"CNP_DSCP": 46})
    assert "mstflint_access" in facts_of(host)["errors"]["trust_register"]
    edit(host, modules={"installed": [], "loaded": ["mstflint_access"]})
    assert run(host, "nic_firmware", values={"CNP_DSCP": 46}, **DISRUPT)["changed"]
