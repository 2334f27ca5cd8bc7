"""Any driver without a file of its own, and netdevs that have none, such as bonds and VLANs."""

from __future__ import annotations

from ..names import FLOW_CONTROL, MTU
from .base import Driver


class Generic(Driver):
    family = "generic"
    interrupts = dict.fromkeys((FLOW_CONTROL, MTU), "the driver may reset the link")
