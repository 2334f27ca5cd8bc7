"""The collection works once installed, away from this checkout."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric
from tests.playbooks.windows import states

ROOT = Path(__file__).resolve().parents[2]


def run(*argv, **options):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done.stdout


def tarball(directory):
    run("ansible-galaxy", "collection", "build", "--output-path", directory, ROOT)
    return next(directory.glob("*.tar.gz"))


def git_url(directory):
    """A repository of the working tree as it is, uncommitted work included."""
    ignored = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".ansible", "build", "__pycache__")
    shutil.copytree(ROOT, directory, symlinks=True, ignore=ignored)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (("init",), ("add", "--all"), (*identity, "commit", "--message", "test")):
        run("git", *command, cwd=directory)
    return f"git+file://{directory}"


@pytest.mark.parametrize("source", [tarball, pytest.param(git_url, marks=pytest.mark.slow)])
def test_the_installed_window_runs(tmp_path, source):
    fabric = Fabric.create(tmp_path / "fabric", hosts=1)
    environment = {**fabric.env, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections"), "PYTHONPATH": ""}
    run("ansible-galaxy", "collection", "install", source(tmp_path / "source"), env=environment, cwd=tmp_path)
    installed = tmp_path / "collections/ansible_collections/rdmaops/fabric"
    assert not (installed / "lab").exists() and not (installed / "playbooks/collections").exists()
    variables = json.dumps(open_window())
    run("ansible-playbook", "rdmaops.fabric.change_window", "-e", variables, env=environment, cwd=fabric.directory)
    assert states(fabric) == {"host1": "confirmed", "leaf1": "confirmed"}


def test_the_example_inventory_passes_the_gates(tmp_path):
    playbook = tmp_path / "gates.yml"
    playbook.write_text(
        "- {hosts: 'roce_hosts:roce_switches', gather_facts: false, roles: [rdmaops.fabric.roce_gates]}"
    )
    variables = json.dumps({**open_window(), "roce_allow_production": True})
    environment = Fabric(tmp_path).env
    output = run("ansible-playbook", "-i", ROOT / "examples/inventory", playbook, "-e", variables, env=environment)
    assert "admits store1a, store1b" in output
