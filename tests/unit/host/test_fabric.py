"""The simulated fabric itself, and the host's plugins as Ansible loads them."""

import json

from lab.sim.fabric import Fabric

PLAYBOOK = """
- hosts: roce_hosts
  gather_facts: false
  become: true
  tasks:
    - rdmaops.fabric.roce_gid_facts:
    - rdmaops.fabric.cma_roce_tos:
        devices: "{{ (ansible_facts.roce_gids | rdmaops.fabric.roce_gid(netdev='eth2')).device }}"
        tos: "{{ 106 | rdmaops.fabric.tos_to_dscp | rdmaops.fabric.dscp_to_tos(ecn=0) }}"
"""


def test_both_ends_of_each_cable_agree(tmp_path):
    fabric = Fabric.create(tmp_path, hosts=4, nics=2, leaves=4, spines=1, driver=["mlx5", "ice"])
    leaves = set()
    for host in fabric.hosts:
        snapshot = host.run_module("roce_facts", {"gather_subset": ["lldp"]})["ansible_facts"]["roce_snapshot"]
        for netdev, (neighbor,) in snapshot["lldp"].items():
            view = ["nv", "show", "interface", neighbor["port"], "lldp", "-o", "json"]
            seen = json.dumps(json.loads(fabric.host(neighbor["system"]).system().check(view)))
            assert f'"{host.name}"' in seen and f'"{netdev}"' in seen
            leaves.add((neighbor["system"], netdev))
    assert sorted(leaves) == [("leaf1", "eth1"), ("leaf2", "eth2"), ("leaf3", "eth1"), ("leaf4", "eth2")]


def test_a_playbook_reaches_the_models_fires_timers_and_can_lose_a_host(tmp_path):
    fabric = Fabric.create(tmp_path / "fabric", nics=2, leaves=0)
    reached, lost = fabric.hosts
    reached.run_module("cma_roce_tos", {"devices": "eth1", "tos": 96, "change_id": "CHG1", "confirm_timeout": 60})
    reached.system().sleep(61)
    lost.set_unreachable(after=1)
    before = lost.state()
    (tmp_path / "play.yml").write_text(PLAYBOOK)

    run = fabric.playbook(tmp_path / "play.yml")

    assert run.returncode == 4 and "host2 does not answer" in run.stdout, run.stdout
    assert [device["ports"]["1"]["cm_tos"] for device in reached.model["rdma"].values()] == [0, 104]
    assert lost.state() == before
