"""What the rest of the host code uses of this package. To keep a module light, import from the file itself."""

from __future__ import annotations

from .facts import nic_facts, project_nic
from .firmware import firmware_pending
from .interlock import INTERLOCK_SPEC, review_disruption
from .settings import nic_settings
from .wants import SETTINGS_KEYS, nic_wants

__all__ = [
    "INTERLOCK_SPEC",
    "SETTINGS_KEYS",
    "firmware_pending",
    "nic_facts",
    "nic_settings",
    "nic_wants",
    "project_nic",
    "review_disruption",
]
