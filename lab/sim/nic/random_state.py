"""Seeded start states: whatever earlier administrators may have left on a NIC."""

from __future__ import annotations

from random import Random

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.machine import Machine, Model
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.drivers import (
    BNXT_LOSSLESS_CLASSES,
    Ice,
    Plain,
    driver_of,
)
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.hardware import (
    family,
    has_dcb,
    set_congestion,
)


def randomize(machine: Machine, rng: Random) -> None:
    """Scramble every NIC that has DCB. The drivers' own handlers do it, so each state is one that can arise."""
    intel_interface = rng.choice(["none", "configfs"])
    for name, link in machine.netdevs.items():
        if "hw" in link and has_dcb(link):
            if family(link) == "ice":
                link["hw"]["interface"] = intel_interface
            driver = driver_of(machine, name)
            _dscp_map(driver, rng)
            if rng.random() < 0.6:
                driver.set_ets(random_ets(rng))
            _flow_control(driver, rng)
            _vendor_settings(driver, rng)
            link["carrier_at"] = 0
    machine.save()


def random_ets(rng: Random) -> Model:
    count = rng.randint(1, 8)
    shared = rng.sample(range(count), rng.randint(1, count))
    cuts = [0, *sorted(rng.randint(0, 100) for _cut in shared[1:]), 100]
    shares = {number: high - low for number, low, high in zip(shared, cuts, cuts[1:])}
    return {
        "prio_tc": rng.sample([*range(count), *(rng.randrange(count) for _rest in range(8 - count))], 8),
        "tsa": ["ets" if number in shares else "strict" for number in range(8)],
        "bw": [shares.get(number, 0) for number in range(8)],
    }


def _dscp_map(driver: Plain, rng: Random) -> None:
    # `mlnx_qos --trust dscp`, then perhaps `--trust pcp`, then entries by hand.
    if not driver.hw["app"] and rng.random() < 0.5:
        for dscp in range(64):
            driver.add_app(dscp, dscp // 8)
        for dscp in range(64) if rng.random() < 0.4 else ():
            driver.delete_app(dscp, dscp // 8)
    for dscp in rng.sample([0, 10, 24, 26, 46, 48, 63], rng.choice([0, 0, 1, 3])):
        priority = rng.randrange(8)
        listed = [entry[1] for entry in driver.hw["app"] if entry[0] == dscp]
        if priority not in listed and not (listed and isinstance(driver, Ice)):
            driver.add_app(dscp, priority)


def _flow_control(driver: Plain, rng: Random) -> None:
    driver.set_pause(rng.random() < 0.5, rng.random() < 0.5)
    if rng.random() < 0.5:
        driver.set_ets(driver.hw["ets"])
        priorities = sorted(rng.sample(range(8), rng.randint(1, BNXT_LOSSLESS_CLASSES)))
        driver.set_pfc(priorities, rng.choice([3, 7, 30]))


def _vendor_settings(driver: Plain, rng: Random) -> None:
    hw, kind = driver.hw, family(driver.link)
    if kind == "mlx5":
        for name, limit in (("np_cnp_dscp", 64), ("np_cnp_prio", 8), ("np_enable", 256), ("rp_enable", 256)):
            if rng.random() < 0.3 and (driver.machine.model["ofed"] or name.startswith("np_cnp")):
                set_congestion(hw, name, rng.randrange(limit))
        hw["traffic_class"] = rng.choice([None, None, 0, 106, 162]) if driver.machine.model["ofed"] else None
        if rng.random() < 0.15:
            driver.set_dcbx([])
    elif kind == "bnxt":
        hw["cc"].update(ecn_enable=rng.randrange(2), cnp_prio=rng.randrange(8), roce_dscp=rng.choice(hw["app"])[0])
        hw["staged"] = dict(hw["cc"])
    elif isinstance(driver, Ice) and rng.random() < 0.3:
        driver.set_agent(True)
