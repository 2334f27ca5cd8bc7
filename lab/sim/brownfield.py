"""Seeded fabrics that somebody set up by hand, with the truth about each.

Nodes are configured value by value, never from a profile, so they hold what a site would have: partial DSCP maps,
factory schedulers, traffic classes numbered after priorities, and no journal or persisted intent.
"""

from __future__ import annotations

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from . import models
from .fabric import Fabric
from .host import SimHost

DRIVERS = ("mlx5", "mlx5_ofed", "bnxt_en", "ice")
# (DSCP, priority), for RoCE and for CNPs.
_DATA = ((26, 3), (24, 3), (40, 5), (32, 4), (46, 5), (26, 4), (18, 2))
_CNP = ((48, 6), (48, 6), (48, 7), (56, 7), (50, 6))
_CONSENT = {"allow_disruption": True, "allow_irreversible": True}
_MANAGEMENT_NETDEV = "mgmt0"


@dataclass(frozen=True)
class Habits:
    """How one site likes things."""

    dscp: int
    priority: int
    cnp_dscp: int
    cnp_priority: int
    lossless: bool
    mtu: int
    ecn_bits: int
    # RoCE's share on NICs and on switches. None leaves the scheduler as it came.
    nic_share: int | None
    switch_share: int | None
    # A second lossless class, as for storage.
    storage: bool
    whole_dscp_map: bool
    global_pause: bool
    cable_length: int | None
    dcqcn: dict[str, int]
    sets_traffic_class: bool
    sets_nccl: bool
    class_is_priority: bool
    ecn_thresholds: tuple[int, int] | None
    watchdog: bool

    @property
    def tos(self) -> int:
        return self.dscp << 2 | self.ecn_bits

    @property
    def pfc(self) -> list[int]:
        return sorted([self.priority, *([1] if self.storage else [])]) if self.lossless else []

    @property
    def markings(self) -> dict[int, int]:
        return {self.dscp: self.priority, self.cnp_dscp: self.cnp_priority, **({10: 1} if self.storage else {})}


@dataclass
class Site:
    """One fabric of the inventory."""

    habits: Habits
    hosts: list[str]
    switches: list[str]

    @property
    def profile(self) -> dict[str, Any]:
        numbers = ("dscp", "tos", "priority", "cnp_dscp", "cnp_priority", "mtu")
        mode = "lossless" if self.habits.lossless else "lossy"
        return {"mode": mode, **{name: getattr(self.habits, name) for name in numbers}}


@dataclass
class Brownfield:
    fabric: Fabric
    sites: list[Site] = field(default_factory=list)
    # By node, what was planted: fresh, marking, flow_control, mtu or scheduler.
    outliers: dict[str, str] = field(default_factory=dict)
    # By host, the RDMA devices that are in the fabric. Any other is a management port.
    devices: dict[str, list[str]] = field(default_factory=dict)


def brownfield(directory: str | Path, seed: int) -> Brownfield:
    """One fabric of three or four hosts or, for one seed in five, two. The same seed gives the same nodes."""
    rng = Random(seed)
    count = 2 if seed % 5 == 4 else 1
    size, nics = rng.choice((3, 3, 4)), rng.choice((1, 1, 2))
    rails = nics if count == 2 else rng.choice((1, nics))
    kinds = rng.sample(DRIVERS, rng.choice((1, 2, 2, 3)))
    drivers = [rng.choice(kinds) for _host in range(size * count)]
    spines = int(count == 1 and rng.random() < 0.3)
    release = rng.choice(("5.9.2", "5.12.1", "5.16.5"))
    made = Brownfield(Fabric.create(directory, size * count, nics, drivers, rails * count, spines, False, release))
    hosts, switches = made.fabric.hosts, made.fabric.switches

    for number, data in enumerate(rng.sample(_DATA, count)):
        habits = _habits(rng, *data)
        own_hosts = hosts[number * size : (number + 1) * size]
        own_switches = switches[number * rails : (number + 1) * rails] if count == 2 else switches
        made.sites.append(Site(habits, [node.name for node in own_hosts], [node.name for node in own_switches]))
        _plant(made, made.sites[-1], drivers[number * size : (number + 1) * size], rng)
        bonded, tagged, managed = nics == 2 and rng.random() < 0.4, rng.random() < 0.3, rng.random() < 0.4
        for host, driver in zip(own_hosts, drivers[number * size :]):
            own = _departing(habits, made.outliers.get(host.name))
            if made.outliers.get(host.name) != "fresh":
                _set_up_host(host, driver, own)
            _wire(host, own.mtu, bonded and driver.startswith("mlx5"), tagged)
            made.devices[host.name] = list(host.model["rdma"])
            if managed and driver.startswith("mlx5"):
                _add_management_port(host)
        for switch in own_switches:
            if made.outliers.get(switch.name) != "fresh":
                _set_up_switch(switch, _departing(habits, made.outliers.get(switch.name)))
    for node in (*hosts, *switches):
        shutil.rmtree(node.file("/var/lib/rdmaops"), ignore_errors=True)
        node.clear_writes()
    return made


def _habits(rng: Random, dscp: int, priority: int) -> Habits:
    cnp_dscp, cnp_priority = rng.choice(_CNP)
    lossless = rng.random() < 0.75
    return Habits(
        dscp=dscp,
        priority=priority,
        cnp_dscp=cnp_dscp,
        cnp_priority=cnp_priority,
        lossless=lossless,
        mtu=rng.choice((9000, 9000, 4200)),
        ecn_bits=rng.choice((2, 2, 2, 0)),
        nic_share=rng.choice((None, 50, 80, 90)),
        switch_share=rng.choice((None, 70, 90)),
        storage=lossless and rng.random() < 0.25,
        whole_dscp_map=rng.random() < 0.6,
        global_pause=not lossless and rng.random() < 0.4,
        cable_length=rng.choice((None, None, 30)),
        dcqcn=rng.choice(({}, {}, {"rp_ai_rate": 50, "rp_time_reset": 100})),
        sets_traffic_class=rng.random() < 0.6,
        sets_nccl=rng.random() < 0.5,
        class_is_priority=rng.random() < 0.5,
        ecn_thresholds=rng.choice((None, (300000, 3000000), (64000, 640000))),
        watchdog=lossless and rng.random() < 0.3,
    )


def _plant(made: Brownfield, site: Site, drivers: list[str], rng: Random) -> None:
    if rng.random() < 0.6:
        host = rng.choice(site.hosts)
        families = [driver.removesuffix("_ofed") for driver in drivers]
        own = families.pop(site.hosts.index(host))
        # The only host of its driver, among hosts of one other, may well have a scheduler of its own.
        like = [family for family in families if (family == "ice") == (own == "ice")]
        tuned = site.habits.nic_share and len(like) > 1 and (own in like or len(set(like)) > 1)
        made.outliers[host] = rng.choice(["fresh", "marking", "flow_control", "mtu", *(["scheduler"] if tuned else [])])
    if len(site.switches) > 2 and rng.random() < 0.5:
        made.outliers[rng.choice(site.switches)] = rng.choice(("fresh", "flow_control"))


def _departing(habits: Habits, fault: str | None) -> Habits:
    changes: dict[str | None, dict[str, Any]] = {
        "marking": {"dscp": habits.dscp + 1},
        "flow_control": {"lossless": not habits.lossless, "global_pause": False, "watchdog": False},
        "mtu": {"mtu": 1500},
        "scheduler": {"nic_share": 30},
    }
    return replace(habits, **changes.get(fault, {}))


def _wire(host: SimHost, mtu: int, bonded: bool, tagged: bool) -> None:
    with host.edit() as model:
        netdevs = model["netdevs"]

        def stack(name: str, lowers: list[str], **given: Any) -> None:
            first = netdevs[lowers[0]]
            netdevs[name] = models.netdev(first["mac"], lowers=lowers, addresses=first["addresses"], mtu=mtu, **given)
            model["routes"] = [route for route in model["routes"] if route["dev"] not in lowers[1:]]
            for route in model["routes"]:
                route["dev"] = name if route["dev"] == lowers[0] else route["dev"]
            for lower in lowers:
                netdevs[lower]["addresses"] = []

        tops = [name for name in netdevs if name != "eth0"]
        for name in tops:
            netdevs[name].update(mtu=mtu, boot_mtu=mtu)
        if bonded:
            stack("bond0", tops, kind="bond")
            model["rdma"] = {"mlx5_bond_0": model["rdma"]["mlx5_0"]}
            tops = ["bond0"]
        for name in tops if tagged else ():
            stack(f"{name}.100", [name], kind="vlan", vlan_id=100)


def _add_management_port(host: SimHost) -> None:
    """The host is managed over a NIC that could run RoCE, and is cabled to a switch outside the inventory."""
    with host.edit() as model:
        plain, pci = model["netdevs"].pop("eth0"), "0000:02:00.0"
        cable = [{"system": "oob1", "port": f"Ethernet{host.name.removeprefix('host')}"}]
        model["netdevs"][_MANAGEMENT_NETDEV] = models.netdev(
            plain["mac"], driver="mlx5_core", pci=pci, speed=25000, addresses=plain["addresses"], lldp=cable
        )
        model["rdma"]["mlx5_9"] = models.rdma_device(pci, models.rdma_port(_MANAGEMENT_NETDEV))
        for route in model["routes"]:
            route["dev"] = _MANAGEMENT_NETDEV if route["dev"] == "eth0" else route["dev"]


def _run(node: SimHost, module: str, **options: Any) -> None:
    result = node.run_module(module, {**options, **_CONSENT})
    if result["failed"]:
        raise RuntimeError(f"{module} on {node.name}: {result['msg']}")


def _set_up_host(host: SimHost, driver: str, habits: Habits) -> None:
    devices = list(host.model["rdma"])
    qos: dict[str, Any] = {"dscp_map": habits.markings, "pfc": habits.pfc, "pause": habits.global_pause}
    if habits.whole_dscp_map:
        qos["trust"] = "dscp"
    if driver == "bnxt_en":
        qos["dscp_map"] = {26: None, 48: None, **habits.markings}
    # bnxt_en takes no PFC before it has been given classes.
    share = habits.nic_share or (60 if driver == "bnxt_en" else None)
    if share:
        classes = {habits.priority: 1, habits.cnp_priority: 2}
        qos["ets"] = {
            "prio_tc": [classes.get(priority, 0) for priority in range(8)],
            "tsa": ["ets", "ets", *["strict"] * 6],
            "bandwidth": [100 - share, share, *[0] * 6],
        }
    if share and driver == "ice":
        # DSCP trust then spreads it over ice's fixed classes.
        _run(host, "nic_qos", devices=devices, ets=qos.pop("ets"))
    cnp = {"cnp_dscp": habits.cnp_dscp, "cnp_priority": habits.cnp_priority}
    if driver.startswith("mlx5"):
        qos["cable_length"] = habits.cable_length
        _run(host, "nic_ecn", devices=devices, dcqcn=habits.dcqcn or None, **cnp)
    _run(host, "nic_qos", devices=devices, **qos)
    if driver == "bnxt_en":
        _run(host, "nic_ecn", devices=devices, roce_dscp=habits.dscp, roce_priority=habits.priority, **cnp)
    with host.edit() as model:
        for port in (port for name in devices for port in model["rdma"][name]["ports"].values()):
            port["cm_tos"] = habits.tos
            if driver == "mlx5_ofed" and habits.sets_traffic_class:
                model["netdevs"][port["netdev"]]["hw"]["traffic_class"] = habits.tos
    if habits.sets_nccl:
        host.put("/etc/nccl.conf", f"NCCL_IB_TC={habits.tos}\n")


def _set_up_switch(switch: SimHost, habits: Habits) -> None:
    data, cnp = (habits.priority, habits.cnp_priority) if habits.class_is_priority else (3, 6)
    share = habits.switch_share or 50
    low, high = habits.ecn_thresholds or (None, None)
    weights = {0: 100 - share, data: share}
    options: dict[str, Any] = {
        "roce": {"mode": "lossless" if habits.lossless else "lossy"},
        "mappings": [{"dscp": habits.markings}],
        "egress_queue_mapping": {3: 0, 6: 0, habits.priority: data, habits.cnp_priority: cnp},
        "schedulers": [
            {
                "traffic_classes": [
                    *({"traffic_class": number, "bw_percent": weights.get(number, 0)} for number in {3, *weights}),
                    {"traffic_class": cnp, "mode": "strict"},
                ]
            }
        ],
        "congestion_control": [
            {"traffic_classes": [{"traffic_class": data, "ecn": True, "min_threshold": low, "max_threshold": high}]}
        ],
    }
    if habits.lossless:
        options["pfc"] = [{"priorities": habits.pfc, "cable_length": habits.cable_length}]
    else:
        rest = [priority for priority in range(8) if priority != habits.priority]
        options["traffic_pools"] = [
            {"name": "roce-lossy", "priorities": [habits.priority]},
            {"name": "default-lossy", "priorities": rest},
        ]
    if habits.watchdog:
        options["interfaces"] = [{"name": "swp1-8", "pfc_watchdog": True}]
    _run(switch, "nvue_qos", **options)
