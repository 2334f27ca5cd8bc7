"""A small project whose playbook calls the hook runner from an action, as the window does."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
ACTION = """
import json
from pathlib import Path

from ansible.plugins.action import ActionBase
from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import InvalidInput
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.hook_runner import HookRunner


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        results = []
        for call in json.loads(Path("calls.json").read_text()):
            runner = HookRunner(self, task_vars, Path(self._task.args["scratch"]))
            where = {"node": "gpu1", "hook_host": None, "timeout": 0}
            where.update((key, call[key]) for key in call.keys() & where.keys())
            try:
                if "argv" in call:
                    results.append(vars(runner.run_command(call["argv"], "CHG1", **where)))
                else:
                    results.append(vars(runner.run_tasks(runner.find(call["path"]), call.get("run", {}), **where)))
            except InvalidInput as error:
                results.append({"invalid": str(error)})
        Path("results.json").write_text(json.dumps(results))
        return {}
"""
# The nodes cannot be reached, and their Python and become do not work, so a task that strays onto one fails.
INVENTORY = """
all:
  vars: {ansible_python_interpreter: /no/python, ansible_become: true, ansible_become_exe: /no/sudo}
  children:
    gpus:
      hosts: {gpu1: {rack: r1}, gpu2: {rack: r2}}
      vars: {ansible_connection: ssh, ansible_ssh_executable: /bin/false, place: "{{ rack }} in {{ hall }}"}
    services:
      hosts:
        head: {ansible_connection: local, ansible_become: false, ansible_python_interpreter: "%s"}
        lost: {ansible_connection: ssh, ansible_become: false, ansible_ssh_executable: "{{ inventory_dir }}/ssh"}
"""


class Project:
    def __init__(self, directory, scratch):
        self.directory, self.scratch = directory, scratch
        self.environment = {
            **os.environ,
            "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "playbooks/collections"),
            "ANSIBLE_BECOME_ALLOW_SAME_USER": "1",
            "PATH": os.pathsep.join([str(directory / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        }
        self.write("site/action_plugins/call_hooks.py", ACTION)
        self.write("inventory/hosts.yml", INVENTORY % sys.executable)
        self.script("inventory/ssh", 'echo "no route to host" >&2; exit 255')
        call = {"call_hooks": {"scratch": str(scratch)}, "run_once": True}
        play = {"hosts": "gpus", "gather_facts": False, "vars": {"from_wrapper": "wrapped"}, "tasks": [call]}
        self.write("site/site.yml", yaml.safe_dump([play]))

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name, body):
        self.write(name, f"#!/bin/sh\n{body}\n").chmod(0o755)

    def tasks(self, text, **call):
        """A call of a new task file."""
        name = f"hook{len(list(self.directory.glob('hook*.yml')))}.yml"
        self.write(name, text)
        return {"path": name, **call}

    def start(self, calls, *options):
        self.write("calls.json", json.dumps(calls))
        return subprocess.Popen(
            ["ansible-playbook", "-i", "inventory/hosts.yml", "site/site.yml", *options],
            cwd=self.directory,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, calls, *options, typed=""):
        controller = self.start(calls, *options)
        output = controller.communicate(typed)[0]
        assert controller.returncode == 0, output
        return json.loads((self.directory / "results.json").read_text())


@contextmanager
def temporary_project(directory):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        yield Project(directory, Path(scratch))
