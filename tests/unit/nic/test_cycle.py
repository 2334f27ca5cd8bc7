"""Check, apply, check, apply and roll back: every writer on every driver, and seeded random start states."""

from random import Random

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic.facts import nic_facts, project_nic
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.ports import list_ports
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import (
    DSCP,
    FACTORY_DSCP_MAP,
    PCP,
    congestion,
)
from lab.sim.nic.random_state import random_ets, randomize
from tests.unit.nic.support import (
    CONSENT,
    DISRUPT,
    DRIVERS,
    apply_profile,
    ets_for,
    excused,
    hardware,
    hw,
    marked,
    pfc_after,
    refused,
    roll_back,
    run,
)

QOS = {"dscp_map": {26: 3, 48: 6}, "pfc": [3], "mtu": 9000, **CONSENT}
MLX5_ECN = {"cnp_dscp": 46, "cnp_priority": 5, "dcqcn": {"rp_ai_rate": 50}, "roce_accl": {"roce_tx_window_en": True}}
FIRMWARE = {"values": {"CNP_DSCP": 46, "QOS_TRUST_STATE": "dscp"}}
NVIDIA = ("mlx5", "mlx5_ofed")


def qos_is_set(state):
    return state["pfc"] == [3] and [48, 6] in state["app"] and state["ets"]["bw"][:2] == [20, 80]


def mlx5_ecn_is_set(state):
    values = [congestion(state, name) for name in ("np_cnp_dscp", "np_cnp_prio", "rp_ai_rate")]
    return values == [46, 5, 50] and state["accl"]["roce_tx_window_en"] == 1


# Module, driver: the arguments, and what the hardware must then hold.
WRITERS = {
    **{("nic_qos", driver): ({**QOS, "ets": ets_for(driver)}, qos_is_set) for driver in DRIVERS},
    ("nic_ecn", "mlx5"): (MLX5_ECN, mlx5_ecn_is_set),
    ("nic_ecn", "mlx5_ofed"): (
        {**MLX5_ECN, "priorities": [3]},
        lambda state: mlx5_ecn_is_set(state) and congestion(state, "np_enable") == congestion(state, "rp_enable") == 8,
    ),
    ("nic_ecn", "bnxt_en"): ({"cnp_priority": 6, "cnp_dscp": 26}, lambda state: state["cc"]["cnp_dscp"] == 26),
    ("nic_ecn", "ice"): ({"enabled": True}, lambda state: state["dcqcn"] == 1),
    ("roce_traffic_class", "mlx5_ofed"): ({"dscp": 26}, lambda state: state["traffic_class"] == 106),
    **{
        ("roce_enable", driver): ({"enabled": False, **DISRUPT}, lambda state: not state["roce"])
        for driver in (*NVIDIA, "ice")
    },
    **{
        ("nic_firmware", driver): (
            FIRMWARE,
            lambda state: state["nv"] == {"current": {}, "next": {"CNP_DSCP_P1": 46, "QOS_TRUST_STATE_P1": 2}},
        )
        for driver in NVIDIA
    },
}
ELSEWHERE = {
    "nic_ecn": ({"cnp_dscp": 46}, "no known congestion control"),
    "roce_traffic_class": ({"dscp": 26}, "OFED"),
    "roce_enable": (DISRUPT, "only mlx5 and ice"),
    "nic_firmware": (FIRMWARE, "not an NVIDIA NIC"),
}


@pytest.mark.parametrize(("module", "driver"), WRITERS)
def test_check_apply_check_apply_rollback(make_host, module, driver):
    args, is_set = WRITERS[module, driver]
    host = make_host(driver, nics=2)
    if driver == "ice":
        with host.edit() as model:
            for name in ("eth1", "eth2"):
                model["netdevs"][name]["hw"]["interface"] = "configfs"
    before = hardware(host)

    planned = run(host, module, check=True, **args)
    assert planned["changed"]
    assert (host.writes(), hardware(host)) == ([], before)

    applied = run(host, module, **args)
    assert applied["plan"] == planned["plan"]
    assert is_set(hw(host, "eth1")) and is_set(hw(host, "eth2"))
    assert hardware(host)["eth0"] == before["eth0"]

    host.clear_writes()
    assert not run(host, module, check=True, **args)["changed"]
    assert not run(host, module, **args)["changed"]
    assert host.writes() == []

    assert roll_back(host, applied)["outcome"] == "restored"
    assert excused(hardware(host), applied) == excused(before, applied)


@pytest.mark.parametrize(
    ("module", "driver"),
    [(module, driver) for module in ELSEWHERE for driver in DRIVERS if (module, driver) not in WRITERS],
)
def test_a_driver_without_the_interface_says_so(make_host, module, driver):
    args, reason = ELSEWHERE[module]
    assert reason in refused(make_host(driver), module, **args)


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("mode", ["lossless", "lossy"])
def test_on_a_fresh_nic_only_what_the_driver_hides_is_irreversible(make_host, driver, mode):
    host = make_host(driver)
    before = hardware(host)
    result = apply_profile(host, {"mode": mode})
    broadcom = ["nic.ets", "nic.flow_control"] if mode == "lossless" else ["nic.ets"]
    hidden = ["nic.dscp"] if driver in NVIDIA else broadcom if driver == "bnxt_en" else []
    assert marked(result, "irreversible") == hidden
    roll_back(host, result)
    assert excused(hardware(host), result) == excused(before, result)


def test_the_map_that_a_rollback_leaves_on_a_fresh_mlx5_is_dormant_and_a_new_run_cures_it(make_host):
    host = make_host()
    roll_back(host, apply_profile(host))
    assert (hw(host)["trust"], hw(host)["map"]) == (PCP, "0" * 64)
    apply_profile(host)
    assert (hw(host)["trust"], hw(host)["map"]) == (DSCP, FACTORY_DSCP_MAP)


def random_intent(rng, driver):
    dscp, cnp_dscp = rng.sample([8, 24, 26, 46, 48, 63], 2)
    priority, cnp_priority = rng.randrange(8), rng.randrange(8)
    profile = {"dscp": dscp, "priority": priority, "cnp_dscp": cnp_dscp, "cnp_priority": cnp_priority}
    profile.update(mode=rng.choice(["lossless", "lossy"]), mtu=rng.choice([None, 4200, 9000]))
    qos = {}
    if rng.random() < 0.3:
        ets = random_ets(rng)
        qos["ets"] = ets_for(driver, {"prio_tc": ets["prio_tc"], "tsa": ets["tsa"], "bandwidth": ets["bw"]})
    if driver in NVIDIA:
        extras = {"cable_length": 25, "dcbx": "host", "trust": "dscp"}
        extras["buffers"] = {"prio_buffer": [1] * 8, "sizes": [40000, 200000] + [0] * 6}
        qos.update({name: value for name, value in extras.items() if rng.random() < 0.2})
    return profile, {"qos": qos}


def assert_profile_holds(link, profile, settings, before):
    state = link["hw"]
    for dscp, priority in ((profile["dscp"], profile["priority"]), (profile["cnp_dscp"], profile["cnp_priority"])):
        assert [entry for entry in state["app"] if entry[0] == dscp] == [[dscp, priority]]
    assert state["pfc"] == pfc_after(profile, before["pfc"])
    assert (state["pause"], link["mtu"]) == ([False, False], profile["mtu"] or 1500)
    if "ets" in settings["qos"]:
        assert state["ets"]["bw"] == settings["qos"]["ets"]["bandwidth"]
    elif profile["priority"] != profile["cnp_priority"]:
        assert state["ets"]["tsa"][state["ets"]["prio_tc"][profile["cnp_priority"]]] == "strict"
    if link["driver"] == "mlx5_core":
        assert (state["trust"], state["map"][profile["dscp"]]) == (DSCP, str(profile["priority"]))
        assert congestion(state, "np_cnp_dscp") == profile["cnp_dscp"]
    if link["driver"] == "bnxt_en":
        assert [state["cc"][name] for name in ("ecn_enable", "roce_dscp")] == [1, profile["dscp"]]


@pytest.mark.parametrize("seed", range(200))
def test_a_random_start_converges_and_rolls_back_exactly(make_host, seed):
    rng, driver = Random(seed), DRIVERS[seed % len(DRIVERS)]
    host = make_host(driver)
    randomize(host.machine, rng)
    profile, settings = random_intent(rng, driver)
    before, bounces = hardware(host), host.model["netdevs"]["eth1"]["bounces"]
    port = list_ports(host.system())[0]
    projected = nic_facts(host.system(), port, firmware=False)

    result = apply_profile(host, profile, settings)
    link = host.model["netdevs"]["eth1"]
    assert_profile_holds(link, profile, settings, before["eth1"])
    assert link["bounces"] == bounces or marked(result, "disruptive")
    assert host.machine.has_carrier("eth1")
    host.clear_writes()
    assert not apply_profile(host, profile, settings)["changed"]
    assert host.writes() == []

    for step in result["plan"]:
        projected = project_nic(projected, step)
    found = nic_facts(host.system(), port, firmware=False)
    for facts in (projected, found):
        # The firmware and the driver choose these.
        facts["buffers"] = facts["buffers"] if "buffers" in settings["qos"] else None
        (facts["ecn"] or {}).pop("cnp_priority_mode", None)
    assert projected == found

    assert roll_back(host, result)["outcome"] == "restored"
    assert excused(hardware(host), result) == excused(before, result)
