"""Every setting of this package, for the engine."""

from __future__ import annotations

from .._change.setting import Setting
from .._io import System


def opensm_settings(system: System) -> list[Setting]:
    return []
