"""The qualify procedure in this process, on a simulated fabric."""

import json
from pathlib import Path

from tests.support.traffic import TrafficController


class Qualifier(TrafficController):
    def __init__(self, fabric):
        super().__init__(fabric)
        self.common["roce_proof"] = "readback"
        self.lost = set()

    def run_module(self, node, module, options, check):
        if node in self.lost:
            return {"failed": True, "lost": True, "msg": f"{node} is unreachable"}
        return super().run_module(node, module, options, check)

    def qualify(self, *limit, **extra):
        return self.play("qualify", set(limit) or None, **extra)

    @property
    def bundle(self):
        return Path(self.played.run.directory, "bundle.json")

    @property
    def verdicts(self):
        checks = json.loads(Path(self.played.run.directory, "qualify.json").read_text())["checks"]
        return {(node, found["name"]): found["verdict"] for node in checks for found in checks[node]}
