"""Every NIC setting, for the engine."""

from __future__ import annotations

from ..._change.setting import Setting
from ..._io import System
from .classes import Buffers, Ets
from .dscp import Dscp
from .ecn import PARAMETERS, EcnParameter
from .enable import RoceEnable
from .firmware import Firmware
from .link import CableLength, Dcbx, FlowControl, Mtu
from .registers import RoceAccl
from .traffic_class import TrafficClass

_KINDS = (Dcbx, Mtu, Dscp, Ets, CableLength, Buffers, FlowControl, TrafficClass, RoceEnable, RoceAccl, Firmware)


def nic_settings(system: System) -> list[Setting]:
    return [*(kind(system) for kind in _KINDS), *(EcnParameter(system, parameter) for parameter in PARAMETERS)]
