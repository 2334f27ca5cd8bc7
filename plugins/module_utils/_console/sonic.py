"""A SONiC switch has no commit timer, so it gets a host's: the `rdmaops` command, built from this file."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, Callable

from .._change.node import Node
from .._change.store import STATE_DIR, Store
from .._errors import FabricError
from .._io import System
from .._switch.sonic.driver import SonicDriver
from .._switch.sonic.switch import Switch
from . import main as console
from .timer import SystemdGuard

_ENTRY = "_console/sonic"
_START_SECONDS = 900


def _driver(switch: Switch, journal_dir: str | None) -> SonicDriver:
    store = Store(switch.system, (journal_dir or STATE_DIR).rstrip("/"))
    return SonicDriver(switch, store, SystemdGuard(switch.system, store, _ENTRY))


def drive(system: System, journal_dir: str | None, work: Callable[[SonicDriver], dict[str, Any]]) -> dict[str, Any]:
    with Switch(system) as switch:
        return work(_driver(switch, journal_dir))


def on_node(system: System, journal_dir: str | None, work: Callable[[Node], dict[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    with Switch(system) as switch:
        driver = _driver(switch, journal_dir)
        with driver.reporting(result):
            result.update(work(driver.node))
    return result


def _has_started(system: System) -> bool:
    with contextlib.suppress(FabricError), Switch(system) as switch:
        return bool(switch["APPL_DB"].row("PORT_TABLE:PortInitDone"))
    return False


def main(argv: Sequence[str] | None = None) -> int:
    with contextlib.ExitStack() as stack:

        def node_for(system: System, journal_dir: str | None, booting: bool) -> Node:
            if booting:
                # The databases and the ports come up after this unit.
                system.wait_until(lambda: _has_started(system), _START_SECONDS, 5)
            driver = _driver(stack.enter_context(Switch(system)), journal_dir)
            stack.callback(console.print_warnings, driver.warnings)
            return driver.node

        return console.main(argv, node_for)
