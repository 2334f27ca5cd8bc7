"""Makes running opensm processes take in a changed file, and waits until they have."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._errors import FabricError, Unsupported
from .._io import System
from .._values import some
from .build import Build
from .instances import Instance, read_if_present, reload, running_instances
from .model import Policy
from .partitions_reader import partitions_in_effect
from .ports import local_ports
from .subnet import MASTER, STANDBY, Manager, Subnet, await_tables

# For a start or a heavy sweep of a large fabric.
SETTLE_SECONDS = 90
_REREAD_SECONDS = 15


def subnet_of(system: System, instance: Instance) -> Subnet | None:
    """None where there is no fabric to ask."""
    return Subnet(system, instance.port) if instance.port and instance.port.can_host_sm else None


def own_state(system: System, instance: Instance) -> Manager | None:
    subnet = subnet_of(system, instance)
    return subnet.manager_at() if subnet else None


def require_diagnostics(system: System) -> None:
    """Before a write, since without them neither it nor its undoing could be checked."""
    if not system.which("sminfo"):
        raise Unsupported("sminfo is not installed, so opensm cannot be asked; install infiniband-diags")


def restart(system: System, build: Build, units: Sequence[str]) -> None:
    system.check(["systemctl", "restart", *units], timeout=SETTLE_SECONDS)
    await_start(system, build, units)


def await_start(system: System, build: Build, units: Sequence[str]) -> None:
    """opensm's exit status says nothing, so wait until it answers. Without `units`, any one with a link will do."""

    def started() -> bool:
        instances = running_instances(system, build)
        states = ((instance.unit, own_state(system, instance)) for instance in instances)
        elected = {unit for unit, state in states if state and state.state in (MASTER, STANDBY)}
        idle = {instance.unit for instance in instances if _has_no_subnet(system, instance)}
        return (elected | idle).issuperset(units) if units else bool(elected)

    if not system.wait_until(started, SETTLE_SECONDS, interval=0.5):
        raise FabricError(
            f"{', '.join(units) or 'opensm'} is neither master nor standby {SETTLE_SECONDS} s after its start; "
            "see its log in /var/log and `journalctl -u 'opensm*'`"
        )


def _has_no_subnet(system: System, instance: Instance) -> bool:
    if instance.port:
        return not instance.port.can_host_sm
    # Debian starts one for each port, Ethernet too. A `guid` in the file that is no port's makes opensm exit.
    return "guid" in instance.overrides or not local_ports(system)


def reload_and_await_read(system: System, instances: Sequence[Instance], path: str) -> None:
    """opensm does not say when it has read a file, but the access time does. Under noatime this waits in full."""
    real = system.path(path)
    os.utime(real, ns=(0, os.stat(real).st_mtime_ns))
    reload(system, instances)
    system.wait_until(lambda: os.stat(real).st_atime_ns != 0, _REREAD_SECONDS, interval=0.1)
    # For any further instance.
    system.sleep(len(instances) - 1)


def policy_of(system: System, build: Build, instance: Instance) -> Policy:
    partitions = partitions_in_effect(read_if_present(system, instance.partitions_file), build.is_nvidia)
    return Policy(partitions, instance.allows_both)


def require_tables(system: System, build: Build, instance: Instance) -> list[str]:
    """Raises unless a master's ports come to hold what its file says. Gives the ports that did not answer."""
    subnet, state = subnet_of(system, instance), own_state(system, instance)
    if not subnet or not state or state.state != MASTER:
        return []
    ports = subnet.discover()
    wrong = await_tables(system, subnet, policy_of(system, build, instance), ports, state.guid, SETTLE_SECONDS)
    if wrong:
        raise FabricError(
            f"{SETTLE_SECONDS} s after opensm was told to read {instance.partitions_file}, "
            f"{some(map(str, wrong), 3)}; see {instance.log_file}"
        )
    return [port.label for port in ports if port.pkeys is None]
