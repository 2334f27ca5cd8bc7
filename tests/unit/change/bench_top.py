"""A node of plain dials, for testing the engine without any hardware model."""

from ansible_collections.rdmaops.fabric.plugins.module_utils._change.apply import Options, apply_change
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.node import Node
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.rollback import UndoOptions, rollback_change
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.setting import Key, Setting, Want
from ansible_collections.rdmaops.fabric.plugins.module_utils._change.store import Store
from ansible_collections.rdmaops.fabric.plugins.module_utils._errors import Unsupported
from ansible_collections.rdmaops.fabric.plugins.module_utils._io import System


class Dials(Setting):
    """Writing `reset` also zeroes `a`. `link` is disruptive and `fuse` irreversible."""

    name = "dial"
    may_not_return = True

    def __init__(self):
        self.values = {"a": 1, "b": 2, "c": 3, "reset": 0, "link": 0, "fuse": 0}
        self.log = []
        self.refused = set()
        self.ignored = set()

    def read(self, target):
        if target not in self.values:
            raise Unsupported(f"there is no dial {target}")
        return self.values[target]

    def write(self, target, value):
        if (target, value) in self.refused:
            raise OSError(22, "Invalid argument")
        self.log.append((target, value))
        if target not in self.ignored:
            self.values[target] = value
        if target == "reset":
            self.values["a"] = 0

    def side_effects(self, target, before, after):
        return [Key("dial", "a")] if target == "reset" else []

    def disruptive(self, target, before, after):
        return "it bounces the link" if target == "link" else None

    def irreversible(self, target, before, after):
        return "the fuse stays blown" if target == "fuse" else None


class Clockwork(System):
    uptime = 100.0
    boot = "first"

    def monotonic(self):
        return self.uptime

    def boot_id(self):
        return self.boot


class BenchTop:
    def __init__(self, directory):
        self.dials = Dials()
        self.start = dict(self.dials.values)
        self.system = Clockwork(None, str(directory))
        self.node = Node(self.system, "node1", Store(self.system), lambda name: self.dials)

    def apply(self, values, change_id=None, **options):
        wants = [Want("dial", target, value) for target, value in values.items()]
        return apply_change(self.node, wants, Options(change_id, **options)).as_result()

    def rollback(self, change_id, **options):
        return rollback_change(self.node, change_id, UndoOptions(**options)).as_result()

    def journal(self, change_id):
        return self.node.store.find(change_id)
