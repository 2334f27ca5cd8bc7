"""Stands in for a lab host's Python, as the simulated fabric's shim does."""

from __future__ import annotations

from pathlib import Path
from types import ModuleType

from lab.sim import shim

from .site import Site


class _SwapSystem(shim._SwapSystem):
    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        from .system import LabSystem

        node = Path(self._directory)
        vars(module)["System"] = lambda runner: LabSystem(Site(node.parents[1]), node.name)


def main() -> None:
    vars(shim)["_SwapSystem"] = _SwapSystem
    shim.main()
