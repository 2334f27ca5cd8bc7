"""Discovery in this process, and the plan that its files give."""

import yaml

from ansible_collections.rdmaops.fabric.plugins.plugin_utils.discover.layout import Layout
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.discover.run import discover
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.discover.summary import summary
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.inventory import GROUPS, intent_of
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.node_modules import Target, plan_call
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variables import Variables
from tests.support.snapshots import run


class Discovered:
    def __init__(self, nodes, groups=None):
        self.found = discover(nodes)
        layout = Layout(self.found, groups or {})
        self.files, self.text = layout.files, "\n".join(summary(self.found, layout))
        self.outliers = {name: texts for fabric in self.found.fabrics for name, texts in fabric.outliers.items()}

    def _load(self, path):
        return yaml.safe_load(self.files.get(path, "")) or {}

    def variables(self, name, kind="host"):
        """From the files' text, in Ansible's order of precedence."""
        own = [group for group, body in self._load("groups.yml")["all"]["children"].items() if name in body["hosts"]]
        paths = [*(f"group_vars/{group}.yml" for group in ("all", GROUPS[kind], *own)), f"host_vars/{name}.yml"]
        return {key: value for path in paths for key, value in self._load(path).items()}

    def plan(self, node):
        """What the real profile module would write on a simulated node."""
        kind = node.model["kind"]
        variables = Variables(self.variables(node.name, kind).get)
        target = Target(node.name, kind, variables, node.run_module)
        result = target.run(plan_call(target), snapshot=False)
        assert not result["failed"], result["msg"]
        return result["plan"]


def node_files(fabric):
    """Without counters and firmware, which discovery does not use and which are most of the cost."""
    subsets = ["cm", "network", "nic", "lldp", "applications"]
    facts = {
        "host": lambda node: run(node, "roce_facts", gather_subset=subsets)["ansible_facts"]["roce_snapshot"],
        "switch": lambda node: run(node, "nvue_qos_facts", gather_subset=["min"])["ansible_facts"]["nvue_qos_snapshot"],
    }
    intent = intent_of(Variables({}.get))
    return {
        node.name: {"format": 1, "node": node.name, "kinds": [kind], "intent": intent, kind: facts[kind](node)}
        for kind, nodes in (("host", fabric.hosts), ("switch", fabric.switches))
        for node in nodes
    }
