"""The simulated NICs, as a plug-in of the simulated host."""

from __future__ import annotations

from functools import partial

from ..plugin import Plugin
from .dcb import dcb
from .files import files
from .hardware import reset
from .tools import devlink, ethtool, mlnx_qos, mstconfig, mstreg

PLUGIN = Plugin(
    tools={
        "dcb": dcb,
        "ethtool": ethtool,
        "devlink": devlink,
        "mlnx_qos": mlnx_qos,
        "mstconfig": mstconfig,
        "mlxconfig": partial(mstconfig, mft=True),
        "mstreg": mstreg,
        "mlxreg": partial(mstreg, mft=True),
    },
    files=files,
    reset=reset,
)
