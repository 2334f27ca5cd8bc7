"""What each kind of program gets on a port, and why."""

from __future__ import annotations

import re
from typing import NamedTuple

from .addresses import parse_prefix
from .model import Host, Port
from .qos import Facts

NCCL_PIN, NCCL_CLASS, UCX_PIN, UCX_CLASS = (
    "NCCL_IB_GID_INDEX",
    "NCCL_IB_TC",
    "UCX_IB_GID_INDEX",
    "UCX_IB_TRAFFIC_CLASS",
)
NCCL_CONTROL_CLASS = "NCCL_IB_FIFO_TC"
PINS = (NCCL_PIN, UCX_PIN, "FI_VERBS_GID_IDX")
# The first release that looks for a GID.
_SEARCHING_NCCL = (2, 21, 5)
# The first that reads NCCL_IB_FIFO_TC, and the first in which 0 is a class and no longer means "unset".
_CONTROL_CLASS_NCCL, _CONTROL_ZERO_NCCL = (2, 22), (2, 24)
_C_INTEGER = re.compile(r"\s*([+-]?)(?:0[xX]([0-9a-fA-F]{1,16})|(0[0-7]{0,20})|([0-9]{1,20}))")


class Variable(NamedTuple):
    name: str
    text: str
    source: str

    @property
    def number(self) -> int | None:
        """As C's strtol reads it, which is what the libraries use: a leading zero is octal."""
        found = _C_INTEGER.match(self.text)
        if not found:
            return None
        number = next(int(digits, base) for digits, base in zip(found.groups()[1:], (16, 8, 10)) if digits)
        return -number if found[1] == "-" else number

    def __str__(self) -> str:
        return f"{self.name} in {self.source}"


class Program(NamedTuple):
    name: str
    version: int | None
    gid: Facts | None
    gid_by: str
    tos: int | None
    class_by: str
    # Whether anything shows that the host runs it.
    in_use: bool


class Environment:
    """The variables of NCCL and the other libraries on a host."""

    def __init__(self, host: Host) -> None:
        applications = host.part("applications")
        self.variables = {
            name: Variable(name, str(found["value"]), str(found["source"]))
            for application in applications.values()
            for name, found in application["values"].items()
        }
        self.nccl_version = applications["nccl"].get("version")
        self.nccl_in_use = bool(self.nccl_version or self.variables)
        # The profile writes the class on every host, so that alone does not show an NCCL that looks for a GID.
        self.nccl_present = bool(self.nccl_version or applications["nccl"]["values"].keys() - {NCCL_CLASS})

    def number(self, name: str) -> int | None:
        """None if it is unset, negative or no number, all of which leave the library's default."""
        number = self.variables[name].number if name in self.variables else None
        return None if number is None or number < 0 else number

    def text(self, name: str) -> str:
        return self.variables[name].text if name in self.variables else ""

    def _nccl_is_at_least(self, release: tuple[int, ...]) -> bool:
        """An NCCL of unknown version, as in a container, is taken to be recent."""
        numbers = tuple(map(int, re.findall(r"[0-9]{1,9}", str(self.nccl_version or ""))))
        return not numbers or numbers >= release[: len(numbers)]

    @property
    def nccl_searches(self) -> bool:
        return self._nccl_is_at_least(_SEARCHING_NCCL)

    @property
    def nccl_control_tos(self) -> int | None:
        """That of NCCL's control messages, or None where they go with its data."""
        tos = self.number(NCCL_CONTROL_CLASS)
        if tos is None or not self._nccl_is_at_least(_CONTROL_CLASS_NCCL if tos else _CONTROL_ZERO_NCCL):
            return None
        return tos & 0xFF

    def nccl_search(self, port: Port) -> tuple[Facts | None, str]:
        """The entry that NCCL takes without a pin."""
        gids = port.part("gids")
        if not self.nccl_searches:
            return slot(gids, 0), f"NCCL {self.nccl_version} takes index 0"
        family = 6 if self.text("NCCL_IB_ADDR_FAMILY") == "AF_INET6" else 4
        version = self.number("NCCL_IB_ROCE_VERSION_NUM") or 2
        try:
            within = parse_prefix(self.text("NCCL_IB_ADDR_RANGE")) if "/" in self.text("NCCL_IB_ADDR_RANGE") else None
        except ValueError:
            within = None
        for entry in sorted(gids, key=lambda entry: int(entry["index"])):
            address = parse_prefix(entry["address"])
            usable = entry["version"] == version and address.family == family and not address.link_local
            if usable and (within is None or within.family != family or within.holds(address)):
                return entry, "NCCL's own search"
        return slot(gids, 0), f"NCCL finds no IPv{family} RoCE v{version} entry and stays at index 0"


def slot(gids: list[Facts], index: int) -> Facts | None:
    return next((entry for entry in gids if entry["index"] == index), None)


def programs_of(port: Port, environment: Environment | None) -> list[Program]:
    """A part of the snapshot that is missing leaves its values None."""
    gids = port.facts.get("gids")
    best = None if gids is None else port.best_gid
    version = best["version"] if best else None
    found = [
        _rdma_cm(port, gids or [], best),
        Program("verbs", version, best, "the index to pin on this port", 0, "0 unless the program sets one", False),
    ]
    if environment is None or gids is None:
        found.append(Program("nccl", None, None, "not known", None, "not known", False))
    else:
        found += _libraries(port, environment, gids)
    if port.forced_tos is None:
        return found
    return [item._replace(tos=port.forced_tos, class_by="the driver's forced traffic_class") for item in found]


def _rdma_cm(port: Port, gids: list[Facts], best: Facts | None) -> Program:
    cm = port.facts.get("cm")
    if not cm:
        return Program("rdma_cm", None, None, "not known", None, "not known", True)
    mode = int(cm["mode"])
    twins = (entry for entry in gids if best and (entry["address"], entry["version"]) == (best["address"], mode))
    gid_by = "default_roce_mode and the route's source address"
    return Program("rdma_cm", mode, next(twins, None), gid_by, int(cm["tos"]) & 0xFF, "default_roce_tos", True)


def _libraries(port: Port, environment: Environment, gids: list[Facts]) -> list[Program]:
    def library(name: str, pin: str, mark: str, own: tuple[Facts | None, str], unset: int | None) -> Program:
        index, tos = environment.number(pin), environment.number(mark)
        gid, gid_by = own if index is None else (slot(gids, index), str(environment.variables[pin]))
        if index is not None and gid is None:
            gid_by += f", which names the empty slot {index}"
        class_by = f"{mark} is not set" if tos is None else str(environment.variables[mark])
        tos = unset if tos is None else tos & 0xFF
        return Program(name, gid["version"] if gid else None, gid, gid_by, tos, class_by, environment.nccl_in_use)

    found = [library("nccl", NCCL_PIN, NCCL_CLASS, environment.nccl_search(port), 0)]
    if (tos := environment.nccl_control_tos) is not None:
        class_by = str(environment.variables[NCCL_CONTROL_CLASS])
        # Not traced as data: it may be meant for another class.
        found.append(found[0]._replace(name="nccl_control", tos=tos, class_by=class_by, in_use=False))
    if environment.number(UCX_CLASS) is not None:
        found.append(library("ucx", UCX_PIN, UCX_CLASS, (port.best_gid, "UCX's own search, presumably"), None))
    return found
