"""What the NIC tests share. Results are judged on the simulated hardware, not on what the code reads back."""

from copy import deepcopy

from ansible_collections.rdmaops.fabric.plugins.module_utils._change.apply import Options, apply_change
from ansible_collections.rdmaops.fabric.plugins.module_utils._console.api import local_node
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic.api import nic_wants
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.nic.facts import nic_facts
from ansible_collections.rdmaops.fabric.plugins.module_utils._host.ports import list_ports, select_ports
from ansible_collections.rdmaops.fabric.plugins.module_utils._profile import parse_profile
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.simulator.nic.drivers import driver_of
from lab.sim import models
from tests.support.modules import fail, succeed

DRIVERS = ("mlx5", "mlx5_ofed", "bnxt_en", "ice", "unknown")
DISRUPT = {"allow_disruption": True}
CONSENT = {**DISRUPT, "allow_irreversible": True}
ETS = {"prio_tc": [0, 0, 0, 1, 0, 0, 2, 0], "tsa": ["ets", "ets"] + ["strict"] * 6, "bandwidth": [20, 80] + [0] * 6}


def ets_for(driver, ets=ETS):
    """ETS values that go with DSCP trust: ice then has priority N in class N."""
    return {**ets, "prio_tc": list(range(8))} if driver == "ice" else ets


def hw(host, netdev="eth1"):
    return host.model["netdevs"][netdev]["hw"]


def hardware(host):
    """Everything that a rollback must bring back, what the driver hides included."""
    links = {name: {"mtu": link["mtu"], **deepcopy(link.get("hw", {}))} for name, link in host.model["netdevs"].items()}
    for link in links.values():
        # Whether bnxt_en was ever given ETS values is no setting, and nothing unsets it.
        link.pop("ets_written", None)
    return {**links, "rdma": host.state()["rdma"]}


def excused(state, planned):
    """The state without the one hidden value that each irreversible step of a plan gives up."""
    state, hidden = deepcopy(state), {"nic.dscp": "map", "nic.buffers": "manual_buffers"}
    for step in planned["plan"]:
        if step["irreversible"] and step["setting"] in hidden:
            del state[step["target"]][hidden[step["setting"]]]
    return state


def by_hand(host, action, *arguments):
    """One request to eth1's driver, as another tool would make it."""
    with host.edit() as model:
        getattr(driver_of(host.machine, "eth1"), action)(*arguments)
        model["netdevs"]["eth1"]["carrier_at"] = 0


def edit(host, **values):
    with host.edit() as model:
        model.update(values)


def edit_link(host, **values):
    with host.edit() as model:
        model["netdevs"]["eth1"].update(values)


def facts_of(host, system=None, **parts):
    system = system or host.system()
    return nic_facts(system, list_ports(system)[0], **parts)


def stack(host, name, kind, lowers, **more):
    with host.edit() as model:
        model["netdevs"][name] = models.netdev(kind=kind, lowers=lowers, **more)


def run(host, module, check=False, **args):
    return succeed(host.system(), module, {"devices": "all", **args}, check=check)


def refused(host, module, **args):
    """The message of a call that must fail without having written anything."""
    host.clear_writes()
    message = fail(host.system(), module, {"devices": "all", **args})["msg"]
    assert host.writes() == []
    return message


def roll_back(host, result):
    return succeed(host.system(), "roce_rollback", {"records": result["rollback"]})


def profile_wants(host, profile=None, settings=None, devices="all"):
    system = host.system()
    return nic_wants(system, select_ports(system, devices), parse_profile(profile), settings, devices)


def apply_profile(host, profile=None, settings=None, **options):
    wants = profile_wants(host, profile, settings)[0]
    return apply_change(local_node(host.system()), wants, Options(**{**CONSENT, **options})).as_result()


def pfc_after(profile, before):
    """Other lossless priorities stay where RoCE's was on already, unless CNPs could be paused."""
    if profile["mode"] != "lossless":
        return []
    pauses_cnps = profile["cnp_priority"] in set(before) - {profile["priority"]}
    return before if profile["priority"] in before and not pauses_cnps else [profile["priority"]]


def marked(result, mark):
    return [step["setting"] for step in result["plan"] if step[mark]]
