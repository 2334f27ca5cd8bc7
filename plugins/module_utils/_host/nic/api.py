"""What the host profile uses of this package. To keep a module light, import from the file itself."""

from __future__ import annotations

from .firmware import firmware_pending
from .interlock import INTERLOCK_SPEC, review_disruption
from .settings import nic_settings
from .wants import SETTINGS_KEYS, nic_wants, nic_warnings

__all__ = [
    "INTERLOCK_SPEC",
    "SETTINGS_KEYS",
    "firmware_pending",
    "nic_settings",
    "nic_wants",
    "nic_warnings",
    "review_disruption",
]
