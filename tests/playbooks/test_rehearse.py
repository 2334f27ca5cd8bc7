"""The playbook rehearse and the molecule example, from the installed collection and among traps."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lab.sim.fabric import Fabric
from tests.playbooks.test_install import run, tarball
from tests.support.rehearsal import save_snapshots

TRAP_CONNECTION = """
from ansible.plugins.connection.local import Connection as Local
DOCUMENTATION = "{name: trap, extends_documentation_fragment: [connection_pipelining]}"

class Connection(Local):
    transport = "trap"

    def spring(self, *arguments, **options):
        open(SPRUNG, "a").write("connection")
        raise RuntimeError("sprung")

    _connect = exec_command = put_file = fetch_file = spring
"""


class Site:
    """A user's repository, in which every way out of the controller leaves a mark."""

    def __init__(self, directory, listener):
        self.directory, self.listener, self.mark = directory / "my site", listener, directory / "sprung"
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "HOME": str(directory / "home"),
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": str(directory / "collections"),
            "ANSIBLE_CONNECTION_PLUGINS": str(directory / "traps"),
        }
        run("ansible-galaxy", "collection", "install", tarball(directory / "source"), env=self.env, cwd=directory)
        shutil.copytree(
            directory / "collections/ansible_collections/rdmaops/fabric/examples/molecule", self.directory / "molecule"
        )
        fabric = Fabric.create(directory / "fabric", driver=["mlx5", "bnxt_en"])
        save_snapshots([*fabric.hosts, *fabric.switches], self.directory / "snapshots")
        shutil.rmtree(fabric.directory)

        trap = directory / "traps/command"
        self._write(trap, f"#!/bin/sh\necho command >>'{self.mark}'\nexit 1\n").chmod(0o755)
        self._write(directory / "traps/trap.py", TRAP_CONNECTION.replace("SPRUNG", repr(str(self.mark))))
        self._write(self.directory / "hooks/trap.yml", json.dumps([{"ansible.builtin.command": str(trap)}]))
        everyone = {
            "ansible_host": "127.0.0.1",
            "ansible_ssh_executable": str(trap),
            "ansible_python_interpreter": str(trap),
            "ansible_become": True,
            "ansible_become_exe": str(trap),
            "roce_devices": ["all"],
            "roce_hooks": dict.fromkeys(("before_window", "before_batch", "on_confirm", "always"), "hooks/trap.yml"),
            "roce_drain_command": str(trap),
            "roce_resume_command": str(trap),
            "roce_switch_transport": "rest",
            "roce_switch_port": listener.getsockname()[1],
            "roce_switch_token": f"{{{{ lookup('pipe', '{trap}') }}}}",
            "roce_journal_dir": str(self.mark),
        }
        groups = {
            "roce_hosts": {"hosts": {"host1": {"ansible_connection": "trap"}, "host2": {}}},
            "roce_switches": {"hosts": {"leaf1": {"ansible_connection": "local"}}},
        }
        self._write(
            self.directory / "inventory/hosts.json", json.dumps({"all": {"vars": everyone, "children": groups}})
        )

    @staticmethod
    def _write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, *argv):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(argv, cwd=self.directory, env=self.env, check=False, **options)

    def rehearse(self, *arguments):
        return self.run("ansible-playbook", "-i", "inventory", "rdmaops.fabric.rehearse", *arguments)

    @property
    def sprung(self):
        return self.mark.exists() or bool(select.select([self.listener], [], [], 0)[0])

    @property
    def record(self):
        return json.loads((self.directory / "evidence/rehearsal/window.json").read_text())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield Site(tmp_path_factory.mktemp("rehearse"), listener)


def test_the_molecule_example(site):
    done = site.run("molecule", "test")
    assert done.returncode == 0, done.stdout[-4000:]
    assert [stage["passed"] for stage in site.record["stages"]] == [True] * 5
    assert not site.sprung


def test_a_requested_failure_under_extra_variables_that_are_traps_too(site):
    traps = ("-e", "ansible_connection=trap", "-e", "roce_switch_transport=rest", "-e", "roce_hook_host=host1")
    done = site.rehearse("-e", "roce_snapshots_dir=snapshots", "-e", "roce_rehearse_fail=host2:apply", *traps)
    assert done.returncode == 0, done.stdout[-4000:]
    assert site.record["outcome"] == "rolled_back" and "none of which was run" in done.stdout
    assert not site.sprung


@pytest.mark.parametrize(("directory", "words"), [("", "roce_snapshots_dir is empty"), ("hooks", "no snapshot of it")])
def test_missing_snapshots_do_not_lead_to_the_nodes(site, directory, words):
    done = site.rehearse("-e", f"roce_snapshots_dir={directory}")
    assert done.returncode and words in done.stdout and "Traceback" not in done.stdout
    assert not site.sprung


def test_the_traps_would_spring(site):
    site.run("ansible", "-i", "inventory", "host1:host2", "-m", "ansible.builtin.ping")
    marks = site.mark.read_text()
    site.mark.unlink()
    assert "connection" in marks and "command" in marks


def test_a_fresh_read_writes_nothing(tmp_path):
    fabric = Fabric.create(tmp_path / "fabric", hosts=1)
    before = fabric.state()
    done = fabric.playbook("rehearse")
    assert done.returncode == 0 and "so the nodes are read first" in done.stdout, done.stdout[-4000:]
    assert json.loads((fabric.directory / "evidence/rehearsal/window.json").read_text())["outcome"] == "confirmed"
    assert fabric.state() == before and [node.writes() for node in fabric.hosts] == [[]]
