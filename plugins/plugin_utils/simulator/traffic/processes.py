"""Programs that the probe leaves running. They are kept apart from the model, because a peer may end one."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..machine import Machine
from ..tree import Entry

_FIRST_PID = 20000
TIMED_OUT, TERMINATED = 124, 143


class Process(NamedTuple):
    pid: int
    # Real paths, as the supervising shell was given them.
    base: str
    log: str
    argv: list[str]

    def option(self, name: str) -> str | None:
        return self.argv[self.argv.index(name) + 1] if name in self.argv else None

    def say(self, text: str) -> None:
        with open(self.log, "a", encoding="utf-8") as stream:
            stream.write(text)

    def end(self, machine: Machine, status: int, text: str = "") -> None:
        self.say(text)
        Path(f"{self.base}.rc").write_text(f"{status}\n", encoding="utf-8")
        (_table(machine) / str(self.pid)).unlink()


def _table(machine: Machine) -> Path:
    return Path(machine.directory, "processes", str(machine.model["boots"]))


def running(machine: Machine) -> list[Process]:
    table = _table(machine)
    found = []
    for name in os.listdir(table) if table.is_dir() else ():
        try:
            found.append(Process(*json.loads((table / name).read_text(encoding="utf-8"))))
        except FileNotFoundError:
            continue
    return found


def start(machine: Machine, base: str, log: str, argv: list[str]) -> Process:
    # The shell has the number after its child's.
    process = Process(max((other.pid for other in running(machine)), default=_FIRST_PID) + 2, base, log, argv)
    table = _table(machine)
    table.mkdir(parents=True, exist_ok=True)
    draft = table.parent / "draft"
    draft.write_text(json.dumps(process), encoding="utf-8")
    draft.rename(table / str(process.pid))
    Path(log).write_text("", encoding="utf-8")
    Path(f"{base}.pid").write_text(f"{process.pid}\n", encoding="utf-8")
    machine.forget_files()
    return process


def files(machine: Machine) -> Iterator[tuple[str, Entry]]:
    for process in running(machine):
        name, shell = process.argv[0], process.pid + 1
        yield f"/proc/{process.pid}", {"comm": name, "stat": f"{process.pid} ({name}) S {shell}"}
        yield f"/proc/{shell}", {"comm": "sh", "cmdline": f"sh\0{process.base}\0"}
