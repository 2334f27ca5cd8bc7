"""A host rule's fix names a change window only if the window's modules mend the fault."""

import pytest

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.rules import drift, marking, nic, ports
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.audit.run import audit
from lab.sim.host import SimHost
from tests.support.snapshots import CONSENT, configure, node_file, run
from tests.unit.audit.editing import audited, put
from tests.unit.nic.support import DRIVERS, ETS, by_hand, stack

MLX5 = ("mlx5", "mlx5_ofed")
FREE_CLASSES = [driver for driver in DRIVERS if driver != "ice"]
NO_BUFFER = {"prio": [0, 0, 0, 5, 0, 0, 0, 0], "size": [130944, 130944] + [0] * 6}


def write(module, **options):
    return lambda host: run(host, module, devices=["all"], **options, **CONSENT)


def qos(**options):
    return write("nic_qos", **options)


def hardware(**values):
    def seed(host):
        with host.edit() as model:
            model["netdevs"]["eth1"]["hw"].update(values)

    return seed


def routed_v1(host):
    with host.edit() as model:
        model["routes"].append({"dst": "198.51.100.0/24", "gateway": "192.0.2.1", "dev": "eth1"})
    write("cma_roce_mode", mode=1)(host)


def persisted_tuning(host):
    """The profile does not name the value that differs."""
    write("roce_host_profile", settings={"qos": {"cable_length": 30}})(host)
    run(host, "roce_persist", devices=["all"], settings={"qos": {"cable_length": 30}})
    qos(cable_length=50)(host)


# The rule, the drivers on which the fault can arise, and how it does.
FAULTS = [
    ("nic-trust", DRIVERS, qos(trust="pcp")),
    ("nic-dscp-map", DRIVERS, qos(dscp_map={26: 1})),
    ("nic-dscp-map", DRIVERS, qos(dscp_map={48: None})),
    ("nic-dscp-map", ["unknown"], lambda host: by_hand(host, "add_app", 26, 1)),
    ("nic-global-pause", DRIVERS, qos(pause=True, pfc=[])),
    ("nic-pfc", DRIVERS, qos(pfc=[])),
    ("nic-pfc", DRIVERS, qos(pfc=[3, 6])),
    ("nic-ecn", ["mlx5_ofed"], write("nic_ecn", priorities=[0])),
    ("nic-ecn", ["bnxt_en"], write("nic_ecn", enabled=False)),
    ("nic-congestion-marks", MLX5, write("nic_ecn", cnp_dscp=40)),
    ("nic-congestion-marks", [*MLX5, "bnxt_en"], write("nic_ecn", cnp_priority=5)),
    ("nic-congestion-marks", ["bnxt_en"], write("nic_ecn", roce_priority=1)),
    ("nic-scheduler", DRIVERS, qos(ets={"bandwidth": [100] + [0] * 7})),
    ("nic-scheduler", FREE_CLASSES, qos(ets={"prio_tc": {6: 0}})),
    ("nic-scheduler", ["ice"], qos(ets={"tsa": {6: "ets"}})),
    ("cm-version", MLX5, write("cma_roce_mode", mode=1)),
    ("cm-v1-routed", MLX5, routed_v1),
    ("doroce", MLX5, lambda host: host.put("/etc/rc.d/rc.local", "#!/bin/sh\n/usr/bin/doRoCE.sh\n")),
    ("host-boot-differs", DRIVERS, write("cma_roce_tos", tos=104)),
    ("host-boot-differs", FREE_CLASSES, qos(ets=ETS)),
    ("host-boot-differs", ["ice"], qos(ets={"bandwidth": {0: 15, 3: 80}})),
    ("host-boot-differs", MLX5, persisted_tuning),
    ("host-boot-differs", MLX5, lambda host: host.system().remove("/etc/udev/rules.d/95-rdmaops.rules")),
]


@pytest.fixture
def make_host(tmp_path):
    def make(driver):
        host = SimHost.create(tmp_path / "host", driver=driver)
        configure(host)
        return host

    return make


def findings(host, rule):
    found = audit({host.name: node_file(host)})["findings"]
    return [item for finding in found for item in (finding, *finding["effects"]) if item["rule"] == rule]


def window(host, settings=None):
    write("roce_host_profile", settings=settings)(host)
    run(host, "roce_persist", devices=["all"], settings=settings)


def test_every_fix_that_names_the_window_is_tried():
    rules = [*nic.RULES, *ports.RULES, *marking.RULES, *drift.RULES, *drift.RIVALS]
    assert {rule.name for rule in rules if "window" in rule.fix} == {fault[0] for fault in FAULTS}


@pytest.mark.parametrize(
    ("rule", "driver", "seed"), [(rule, driver, seed) for rule, drivers, seed in FAULTS for driver in drivers]
)
def test_the_window_mends_what_its_fix_promises(make_host, rule, driver, seed):
    host = make_host(driver)
    seed(host)
    assert findings(host, rule)
    window(host, {"adopt_doroce": True} if rule == "doroce" else None)
    assert findings(host, rule) == []


def test_a_missing_buffer_needs_a_stated_size(make_host):
    host = make_host("mlx5")
    hardware(buffers=NO_BUFFER, manual_buffers=True)(host)
    window(host)
    (finding,) = findings(host, "nic-buffer")
    assert "window" not in finding["fix"] and "`qos.buffers`" in finding["fix"]
    window(host, {"qos": {"buffers": {"sizes": {1: 0, 5: 130944}}}})
    assert findings(host, "nic-buffer") == []


def test_ecn_that_only_the_firmware_switches_needs_a_reboot(make_host):
    host = make_host("mlx5")
    write("nic_firmware", values={"ROCE_CC_PRIO_MASK": 0})(host)
    host.reboot()
    window(host)
    (finding,) = findings(host, "nic-ecn")
    assert "window" not in finding["fix"] and "ROCE_CC_PRIO_MASK" in finding["fix"]
    write("nic_firmware", values={"ROCE_CC_PRIO_MASK": 8})(host)
    host.reboot()
    assert findings(host, "nic-ecn") == []


@pytest.mark.parametrize(
    ("driver", "obstruct", "words"),
    [
        ("bnxt_en", hardware(nvram_agent=True, dcbx=["ieee", "lld_managed"]), "NVRAM"),
        ("ice", lambda host: stack(host, "bond0", "bond", ["eth1"]), "out of its bond"),
    ],
)
def test_a_nic_that_refuses_qos_gets_the_fix_for_that(make_host, driver, obstruct, words):
    host = make_host(driver)
    qos(pfc=[])(host)
    obstruct(host)
    assert host.run_module("roce_host_profile", {"devices": ["all"], **CONSENT})["failed"]
    (finding,) = findings(host, "nic-pfc")
    assert "window" not in finding["fix"] and words in finding["fix"]


@pytest.mark.parametrize(("forced", "makes_up"), [(162, False), (106, True), (104, True)])
def test_only_a_right_forced_class_makes_up_for_a_wrong_tos(make_host, forced, makes_up):
    host = make_host("mlx5_ofed")
    write("cma_roce_tos", tos=162)(host)
    write("roce_traffic_class", tos=forced)(host)
    host.put("/etc/nccl.conf", "NCCL_IB_TC=162\n")
    for rule in ("cm-tos", "library-tos"):
        (finding,) = findings(host, rule)
        assert ("makes up for" in finding["summary"], "wrong too" in finding["summary"]) == (makes_up, not makes_up)
    assert bool(findings(host, "forced-tos")) != makes_up


@pytest.mark.parametrize(("priorities", "by_window"), [([3, 4], False), ([3, 6], True)])
def test_pfc_that_only_the_nic_has_names_the_window_unless_the_profile_keeps_it(nodes, priorities, by_window):
    result = audited(nodes, put("nic flow_control pfc", priorities))
    (finding,) = result["findings"]
    assert (finding["rule"], "window" in finding["fix"]) == ("nic-pfc" if by_window else "link-pfc", by_window)
