"""The NVUE modules under the real ansible-playbook: REST on loopback, and `nv` as a process."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab.nvue.server import serve
from lab.nvue.switch import Switch
from lab.sim.fabric import Fabric
from tests.playbooks.windows import CHANGE, evidence, play, states, window

ROOT = Path(__file__).resolve().parents[2]
PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - rdmaops.fabric.nvue_qos:
        <<: &switch CONNECTION
        roce: {enable: on, mode: lossless}
        mappings: [{dscp: {40: 3, 26: 0}}]
        interfaces: [{name: swp1-2, mtu: 9000}]
        journal_dir: JOURNALS
        allow_disruption: true
      register: change
    - rdmaops.fabric.nvue_qos_facts:
        <<: *switch
        gather_subset: min
    - ansible.builtin.assert:
        that:
          - ansible_facts.nvue_qos_snapshot.tables['default-global'].dscp[40] == 3
          - ansible_facts.nvue_qos_snapshot.tables['default-global'].dscp[26] == 0
          - ansible_facts.nvue_qos_snapshot.ports.swp2.mtu == 9000
    - rdmaops.fabric.nvue_rollback:
        <<: *switch
        journal_dir: JOURNALS
        records: "{{ change.rollback }}"
"""


@pytest.mark.parametrize("transport", ["cli", "rest"])
def test_change_read_and_undo_a_switch_named_after_its_password(tmp_path, transport):
    switch = Switch.create(tmp_path / "switch", hostname="cumulus-leaf1", password="cumulus")
    nv = tmp_path / "nv"
    nv.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m lab.nvue --state "{switch.state_dir}" nv "$@"\n')
    nv.chmod(0o755)
    env = {
        **os.environ,
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks" / "collections"),
    }
    with serve(switch.state_dir) as api:
        connection = {"transport": transport, "node": "{{ inventory_hostname }}"}
        if transport == "rest":
            connection.update(host=api.url, ca_file=api.ca_file, username="alice", password="cumulus")
        text = PLAY.replace("CONNECTION", json.dumps(connection)).replace("JOURNALS", str(tmp_path / "journals"))
        (tmp_path / "play.yml").write_text(text)
        command = [
            Path(sys.executable).with_name("ansible-playbook"),
            "-i",
            "cumulus-leaf1,",
            "-c",
            "local",
            "play.yml",
        ]
        command += ["-e", f"ansible_python_interpreter={sys.executable}"]
        done = subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (switch.applies(), switch.applied()) == (2, {})


def test_a_window_over_rest_where_the_password_is_in_every_name(tmp_path):
    fabric, hosts = Fabric(tmp_path), {}
    config = {
        "qos": {"mapping": {"cumulus-uplink": {"trust": "l3"}}},
        "interface": {"swp1": {"type": "swp", "qos": {"mapping": {"profile": "cumulus-uplink"}}}},
    }
    with contextlib.ExitStack() as servers:
        for name, peer in (("cumulus-leaf1", "cumulus-spine1"), ("cumulus-spine1", "cumulus-leaf1")):
            cabled = {"swp1": (f"{peer}.example.org", "swp1", 9216)}
            Switch.create(tmp_path / name, hostname=name, password="cumulus", config=config, neighbors=cabled)
            api = servers.enter_context(serve(tmp_path / name))
            hosts[name] = {"ansible_host": api.host, "roce_switch_port": api.port, "roce_switch_ca_file": api.ca_file}
        shared = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "roce_switch_transport": "rest",
            "roce_switch_username": "alice",
            "roce_switch_password": "cumulus",
            "roce_journal_dir": str(tmp_path / "journals"),
            "roce_profile": {"dscp": 42, "priority": 4},
            "roce_proof": "readback",
        }
        fabric.inventory.write_text(json.dumps({"roce_switches": {"hosts": hosts, "vars": shared}}))
        play(fabric, "change_window", "--check", roce_change_id=CHANGE)
        window(fabric, roce_plan_digest=evidence(fabric, "plan.json")["digest"])
    assert states(fabric) == dict.fromkeys(hosts, "confirmed")
    result = evidence(fabric, "findings.json")
    assert [item["summary"] for item in result["findings"] if item["severity"] != "info"] == []
    (link,) = result["topology"]["links"]
    assert all(name in json.dumps(link) for name in hosts), link
