"""Stands in for a lab host's Python, as the simulated fabric's shim does."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from lab.sim import shim

from .site import Site

if TYPE_CHECKING:
    from .system import LabSystem


def _system_of(node_directory: str) -> LabSystem:
    # Not before now, so that the collection's code comes from Ansible's payload.
    from .system import LabSystem

    node = Path(node_directory)
    return LabSystem(Site(node.parents[1]), node.name)


def main() -> None:
    shim.main(_system_of)
