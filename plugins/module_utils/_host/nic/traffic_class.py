"""OFED's forced traffic class for verbs programs."""

from __future__ import annotations

import re

from ..._change.setting import Setting
from ..._errors import Unsupported
from ..._io import System
from ..ports import split_target
from ..sysfs import RDMA
from .names import TRAFFIC_CLASS


class TrafficClass(Setting):
    """The ToS byte, or None when unset; 0 is a class like any other. The target is DEVICE/PORT."""

    name = TRAFFIC_CLASS

    def __init__(self, system: System) -> None:
        self._system = system

    def read(self, target: str) -> int | None:
        try:
            text = self._system.read_attribute(_path(target))
        except FileNotFoundError:
            raise Unsupported(
                f"{target} has no traffic_class, which only NVIDIA's OFED driver offers; "
                "each verbs program must set its own class, as roce_app_env does for NCCL and UCX"
            ) from None
        # Other lines are per-address rules, which are left alone.
        found = re.search(r"^Global tclass=([0-9]+)", text, re.MULTILINE)
        return int(found[1]) if found else None

    def write(self, target: str, value: int | None) -> None:
        self._system.write_attribute(_path(target), str(-1 if value is None else value))


def _path(target: str) -> str:
    device, port = split_target(target)
    return f"{RDMA}/{device}/tc/{port}/traffic_class"
