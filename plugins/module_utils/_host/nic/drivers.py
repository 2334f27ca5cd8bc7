"""What differs between drivers, one small table each."""

from __future__ import annotations

from typing import NamedTuple

DCBX = "nic.dcbx"
MTU = "nic.mtu"
DSCP = "nic.dscp"
ETS = "nic.ets"
CABLE_LENGTH = "nic.cable_length"
BUFFERS = "nic.buffers"
FLOW_CONTROL = "nic.flow_control"
ECN = "nic.ecn"
TRAFFIC_CLASS = "nic.traffic_class"
ROCE_ENABLE = "nic.roce_enable"
ROCE_ACCL = "nic.roce_accl"
FIRMWARE = "nic.firmware"

# One order meets every driver's rule: DSCP before ETS (ice), ETS before PFC (bnxt_en), and buffers before PFC, so that
# the sizes journalled are those from before the firmware repartitions them (mlx5).
QOS_ORDER = (DCBX, MTU, DSCP, ETS, CABLE_LENGTH, BUFFERS, FLOW_CONTROL)


class Driver(NamedTuple):
    family: str
    # Why a write of each setting interrupts traffic.
    interrupts: dict[str, str]
    # What a write of each setting may overwrite.
    overwrites: dict[str, tuple[str, ...]]
    # Settings that the driver accepts and skips.
    lacks: tuple[str, ...] = ()
    algorithms: tuple[str, ...] = ("strict", "cbs", "ets", "vendor")
    # Unlisted DSCPs keep a priority that cannot be read, adding an entry replaces it, and deleting one zeroes it.
    hides_dscp_map: bool = False
    # QoS writes fail unless the host owns DCBX, in IEEE mode.
    needs_host_dcbx: bool = False
    # The ethtool private flag that hands DCBX to the firmware.
    agent_flag: str | None = None
    works_in_bond: bool = True
    pfc_needs_ets: bool = False
    # The PFC delay field counts metres rather than bits, and values outside the range are ignored.
    cable_metres: tuple[int, int] | None = None
    # The firmware partitions the buffers, in cells of this size, until software does.
    buffer_cell: int | None = None
    # The devlink configuration mode of enable_roce.
    roce_cmode: str | None = None


GENERIC = Driver(
    "generic",
    interrupts={FLOW_CONTROL: "the driver may reset the link", MTU: "the driver may reset the link"},
    overwrites={},
)
MLX5 = Driver(
    "mlx5",
    interrupts={
        FLOW_CONTROL: "the port goes down and up",
        DSCP: "a change of trust rebuilds the Ethernet queues",
        MTU: "the Ethernet queues are rebuilt",
        ROCE_ENABLE: "the driver is reloaded",
    },
    overwrites={ROCE_ENABLE: (MTU, DSCP, ETS, CABLE_LENGTH, FLOW_CONTROL)},
    algorithms=("strict", "ets", "vendor"),
    hides_dscp_map=True,
    cable_metres=(1, 999),
    buffer_cell=128,
    roce_cmode="driverinit",
)
BNXT = Driver(
    "bnxt",
    interrupts={
        ETS: "a new number of classes closes and reopens the NIC",
        FLOW_CONTROL: "the link may renegotiate",
        MTU: "the NIC is closed and reopened",
    },
    overwrites={},
    lacks=(BUFFERS, CABLE_LENGTH),
    algorithms=("strict", "ets"),
    needs_host_dcbx=True,
    pfc_needs_ets=True,
)
ICE = Driver(
    "ice",
    interrupts={
        **dict.fromkeys((DCBX, DSCP, ETS, FLOW_CONTROL, MTU), "the interface may be closed and reopened"),
        ROCE_ENABLE: "the RDMA device is replugged",
    },
    overwrites={DCBX: (DSCP, ETS, FLOW_CONTROL), DSCP: (ETS, FLOW_CONTROL)},
    lacks=(BUFFERS, CABLE_LENGTH),
    needs_host_dcbx=True,
    agent_flag="fw-lldp-agent",
    works_in_bond=False,
    roce_cmode="runtime",
)
BY_NAME = {"mlx5_core": MLX5, "bnxt_en": BNXT, "ice": ICE}
