"""A switch node's `nv` command, served by the NVUE simulator in this process."""

from __future__ import annotations

from .machine import Machine
from .plugin import Outcome, Plugin


def state_directory(machine: Machine) -> str:
    return f"{machine.directory}/nvue"


def advance(machine: Machine, seconds: float) -> None:
    from lab.nvue.switch import Switch

    Switch(state_directory(machine)).advance(seconds)


def _nv(machine: Machine, arguments: list[str], stdin: str) -> Outcome:
    # Imported here, so that hosts do not pay for it.
    from lab.nvue import cli

    from .system import SimSystem

    return cli.run(state_directory(machine), arguments, stdin, SimSystem(machine).read_text)


PLUGIN = Plugin(tools={"nv": _nv}, applies=lambda machine: machine.model["kind"] == "switch")
