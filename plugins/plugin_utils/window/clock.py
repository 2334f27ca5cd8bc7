"""The change window's times."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._change.journal import timestamp
from ...module_utils._errors import InvalidInput
from ..variables import Variables


@dataclass(frozen=True)
class Clock:
    start: float | None
    end: float | None
    reserve: int
    confirm_timeout: int

    def deadline(self, now: float) -> float:
        """When hosts undo an unconfirmed change that begins now."""
        latest = now + self.confirm_timeout
        return latest if self.end is None else min(latest, self.end - self.reserve)

    @property
    def switch_grace(self) -> int:
        """How much longer switches wait, so that hosts are undone first."""
        return max(30, self.reserve // 2)


def read_clock(variables: Variables) -> Clock:
    start, end = variables["roce_window_start"], variables["roce_window_end"]
    if start is not None and end is not None and end <= start:
        raise InvalidInput(
            f"roce_window_end ({timestamp(end)}) is not after roce_window_start ({timestamp(start)}); "
            "check their dates and zones"
        )
    return Clock(start, end, variables["roce_rollback_reserve"], variables["roce_confirm_timeout"])
