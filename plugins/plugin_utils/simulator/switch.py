"""A switch node's `nv` command, served by the NVUE simulator in this process."""

from __future__ import annotations

from .machine import Machine
from .plugin import Outcome, Plugin
from .system import SimSystem


def _nv(machine: Machine, arguments: list[str], stdin: str) -> Outcome:
    # Imported here, so that hosts do not pay for it.
    from .nvue import cli

    return cli.run(machine.nvue_directory, arguments, stdin, SimSystem(machine).read_text)


PLUGIN = Plugin(tools={"nv": _nv}, applies=lambda machine: machine.model["kind"] == "switch")
