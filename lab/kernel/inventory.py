"""The lab's topology, and the files through which ssh and Ansible reach it."""

from __future__ import annotations

from pathlib import Path

import yaml

HOSTS = ("host1", "host2")
SWITCH = "leaf1"
GUESTS = (*HOSTS, SWITCH)
ADDRESSES = {"host1": "192.0.2.10", "host2": "198.51.100.10"}
DEVICE = "rxe0"
NETDEV = "eth1"

SSH_DEFAULTS = """Host *
  HostName 127.0.0.1
  User root
  IdentityFile "{image}/client_key"
  IdentitiesOnly yes
  IdentityAgent none
  HostKeyAlias rdmaops-lab
  UserKnownHostsFile {directory}/known_hosts
  BatchMode yes
  LogLevel ERROR
  KexAlgorithms curve25519-sha256
  Ciphers chacha20-poly1305@openssh.com
  ControlMaster auto
  ControlPath {directory}/ssh-%r-%p
  ControlPersist 600
  ConnectTimeout 20
  ServerAliveInterval 5
  ServerAliveCountMax 4
"""


def write(directory: Path, image: Path, ssh_ports: dict[str, int]) -> None:
    (directory / "known_hosts").write_text("rdmaops-lab " + (image / "known_host").read_text())
    aliases = "".join(f"Host {guest}\n  Port {port}\n" for guest, port in ssh_ports.items())
    (directory / "ssh_config").write_text(aliases + SSH_DEFAULTS.format(image=image, directory=directory))

    def group(*guests: str) -> dict[str, object]:
        return {"hosts": {guest: {"ansible_port": ssh_ports[guest]} for guest in guests}}

    inventory = {
        "all": {
            "vars": {
                "ansible_host": "127.0.0.1",
                "ansible_user": "root",
                "ansible_ssh_args": f"-F {directory}/ssh_config",
                "ansible_ssh_timeout": 20,
                "ansible_pipelining": True,
                "ansible_python_interpreter": "/usr/bin/python3",
                "roce_profile": {"mode": "lossless", "dscp": 26, "priority": 3},
            },
            "children": {
                "roce_hosts": {**group(*HOSTS), "vars": {"roce_devices": [DEVICE]}},
                "roce_switches": group(SWITCH),
            },
        }
    }
    (directory / "inventory.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))
