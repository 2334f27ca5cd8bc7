"""A simulated switch with the modules pointed at it, over either transport, on a clock that sleeping advances."""

import functools
import json
import shutil
import time
from pathlib import Path

import jsonschema

from ansible_collections.rdmaops.fabric.plugins.module_utils._io import Completed, System
from lab.nvue import cli, rest
from lab.nvue.switch import Switch
from tests.conftest import REFERENCE
from tests.support.modules import fail, succeed

LOSSLESS = {"qos": {"roce": {"state": "enabled", "mode": "lossless"}}}
TIMED = {"change_id": "CHG1", "confirm_timeout": 600}


class Killed(BaseException):
    """The controller dies: nothing catches this."""


class RigSystem(System):
    def __init__(self, root, switch):
        super().__init__(None, str(root))
        self.switch = switch
        self.offset = 0.0

    def run(self, argv, stdin="", timeout=60):
        return Completed(*cli.run(self.switch.state_dir, list(argv[1:]), stdin, self.read_text))

    def append_file(self, path, data, offset):
        """Without the wait for the disk."""
        with open(self.path(path), "r+b") as stream:
            stream.truncate(offset)
            stream.seek(offset)
            stream.write(data)

    def hostname(self):
        return "leaf1"

    def now(self):
        return time.time() + self.offset

    def monotonic(self):
        return time.monotonic() + self.offset

    def sleep(self, seconds):
        self.offset += seconds
        self.switch.advance(seconds)


class DirectConnection:
    """Stands in for an HTTPS connection and its response."""

    def __init__(self, switch):
        self._state_dir = switch.state_dir

    def request(self, method, target, body, headers):
        reply = rest.request(self._state_dir, method, target, (body or b"").decode(), headers["Authorization"])
        if not reply.status:
            raise ConnectionResetError("no reply")
        self.status, self._body = reply.status, reply.body.encode()

    def getresponse(self):
        return self

    def read(self, limit):
        return self._body

    def close(self):
        pass


@functools.cache
def schema(minor):
    path = Path(REFERENCE, "nvue-samples", "schema", f"config-5.{minor}.schema.json")
    return jsonschema.Draft7Validator(json.loads(path.read_text())) if path.exists() else None


class Rig:
    def __init__(self, root, release, **options):
        self._root = root
        self._options = {"release": release, **options}
        self.minor = int(release.split(".")[1])
        self.connection = {}
        self.reset()

    def reset(self):
        """A fresh switch without journals, behind the same server."""
        shutil.rmtree(self._root / "node", ignore_errors=True)
        self.switch = Switch.create(self._root / "switch", **self._options)
        self.system = RigSystem(self._root / "node", self.switch)

    def run(self, module, fails=False, check=False, diff=False, **args):
        """Whatever a module leaves on the switch is held against NVIDIA's schema, where that is at hand."""
        result = (fail if fails else succeed)(self.system, module, {**self.connection, **args}, check=check, diff=diff)
        if result["changed"] and schema(self.minor):
            schema(self.minor).validate(self.switch.applied())
        return result

    def qos(self, **args):
        return self.run("nvue_qos", **{"allow_disruption": True, **args})

    def profile(self, profile=None, **args):
        return self.run("nvue_roce_profile", **{"allow_disruption": True, "profile": profile, **args})

    def rollback(self, change_id="CHG1", **args):
        return self.run("nvue_rollback", **{"allow_disruption": True, "change_id": change_id, **args})

    def confirm(self, change_id="CHG1", **args):
        return self.run("nvue_change", change_id=change_id, state="confirmed", **args)

    def state(self, change_id="CHG1"):
        change = self.run("nvue_change_info", change_id=change_id)["change"]
        return change and change["state"]

    def facts(self, **args):
        return self.run("nvue_qos_facts", **args)["ansible_facts"]["nvue_qos_snapshot"]

    def live(self):
        return self.switch.config("operational")

    def effective(self, feature, profile="default-global"):
        """By the simulator's own defaults, not the modules'."""
        return self.switch.effective()["qos"].get(feature, {}).get(profile, {})

    def states(self):
        return [revision["state"] for revision in self.switch.revisions().values()]
