"""Seeded random start states and profiles converge, persist, and roll back exactly."""

import os
import random

import pytest

from lab.sim import models
from lab.sim.host import SimHost
from lab.sim.nic.random_state import randomize
from tests.support.modules import succeed
from tests.unit.nic.support import pfc_after

SEEDS = 200
# The part of the modelled hardware that an irreversible write of each setting may leave different.
UNREADABLE = {"nic.dscp": ["map"], "nic.ets": ["ets"], "nic.flow_control": []}


def random_host(directory, driver, rng):
    host = SimHost.create(directory, driver=driver, nics=rng.choice([1, 1, 2]), mtu=rng.choice([1500, 4200, 9000]))
    randomize(host.machine, rng)
    with host.edit() as model:
        # One driver serves all of a host's NICs.
        for link in list(model["netdevs"].values())[2:] if driver == "ice" else []:
            link["hw"]["interface"] = model["netdevs"]["eth1"]["hw"]["interface"]
        for port in (device["ports"]["1"] for device in model["rdma"].values()):
            port["cm_tos"] = rng.choice([0, 26, 106, rng.randrange(256)])
            port["cm_mode"] = "IB/RoCE v1" if rng.choice(port["versions"]) == 1 else "RoCE v2"
    if rng.random() < 0.5:
        host.put("/etc/nccl.conf", f"NCCL_IB_TC={rng.randrange(256)}\nNCCL_DEBUG=INFO", 0o640)
    return host


def random_profile(rng):
    dscp, cnp_dscp = rng.choice([(26, 48), rng.sample(range(64), 2)])
    priority, cnp_priority = rng.sample(range(8), 2)
    marks = {"dscp": dscp, "priority": priority, "cnp_dscp": cnp_dscp, "cnp_priority": cnp_priority}
    return {**marks, "mode": rng.choice(["lossless", "lossy"]), "mtu": rng.choice([None, 1500, 4200, 9000])}


def assert_hardware_has(host, profile, before):
    """Judged on the model, not through the code that wrote it."""
    for device in host.model["rdma"].values():
        port = device["ports"]["1"]
        link = host.model["netdevs"][port["netdev"]]
        hardware = link["hw"]
        assert (port["cm_mode"], port["cm_tos"]) == ("RoCE v2", profile["dscp"] * 4 + 2)
        assert hardware["pfc"] == pfc_after(profile, before["netdevs"][port["netdev"]]["hw"]["pfc"])
        assert profile["mtu"] in (None, link["mtu"])
        for prefix in ("", "cnp_"):
            mapped = [entry[1] for entry in hardware["app"] if entry[0] == profile[f"{prefix}dscp"]]
            assert mapped == [profile[f"{prefix}priority"]]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_converges_and_rolls_back(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    rng, driver = random.Random(seed), list(models.DRIVERS)[seed % len(models.DRIVERS)]
    host, profile = random_host(tmp_path, driver, rng), random_profile(rng)
    if driver in ("ice", "unknown"):
        # These cannot mark CNPs otherwise, and the profile would be refused.
        profile.update(cnp_dscp=48, dscp=profile["dscp"] % 48)
    system, before = host.system(), host.state()
    args = {"profile": profile, "devices": ["all"], "allow_disruption": True, "allow_irreversible": True}

    planned = succeed(system, "roce_host_profile", args, check=True)
    assert host.state() == before
    applied = succeed(system, "roce_host_profile", {**args, "change_id": "CHG1"})
    assert applied["plan"] == planned["plan"]
    assert_hardware_has(host, profile, before)
    host.clear_writes()
    assert not succeed(system, "roce_host_profile", {**args, "change_id": "CHG1"})["changed"] and host.writes() == []

    succeed(system, "roce_rollback", {"change_id": "CHG1"})
    after = host.state()
    for step in planned["plan"]:
        for key in UNREADABLE[step["setting"]] if step["irreversible"] else ():
            for state in (before, after):
                state["netdevs"][step["target"]]["hw"].pop(key, None)
    assert after == before

    if seed % 4 == 0:
        succeed(system, "roce_host_profile", args)
        succeed(system, "roce_persist", args)
        host.reboot()
        assert_hardware_has(host, profile, before)
