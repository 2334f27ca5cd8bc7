"""One whole window, with a hook and its rollback, on the oldest and the newest ansible-core."""

import json
import subprocess

import pytest

from lab.kernel.lab import open_window
from lab.sim.fabric import Fabric
from tests.playbooks.windows import CHANGE, states
from tools import ansible_cores


@pytest.mark.parametrize("release", ansible_cores.REQUIREMENTS)
def test_a_window_and_its_rollback(tmp_path, release):
    programs, fabric = ansible_cores.install(release), Fabric.create(tmp_path)
    before = fabric.state()
    (tmp_path / "hook.yml").write_text("- debug: {msg: 'the hook saw {{ roce_run.outcome }}'}")
    variables = json.dumps({**open_window(CHANGE), "roce_hooks": {"on_confirm": "hook.yml"}}, default=str)

    def play(name):
        command = [programs / "ansible-playbook", f"rdmaops.fabric.{name}", "-e", variables]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=tmp_path, env=fabric.env, text=True, check=False, **streams)
        assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout[-6000:]
        return done.stdout

    output = play("change_window")
    assert "the hook saw confirmed" in output and "Step: Confirm the change" in output
    assert set(states(fabric).values()) == {"confirmed"} and fabric.state() != before
    play("rollback")
    assert fabric.state() == before
