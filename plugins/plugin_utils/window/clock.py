"""The change window's times."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._errors import InvalidInput
from ...module_utils._values import to_seconds
from ...module_utils._writer import MAX_CONFIRM_SECONDS
from ..inventory import Variables
from ..variable_types import parse_moment

DEFAULT_RESERVE = "5m"
DEFAULT_CONFIRM_TIMEOUT = "1h"
_MAX_RESERVE_SECONDS = 4 * 3600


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
    given = {name: variables(name, None) for name in ("roce_window_start", "roce_window_end")}
    start, end = (None if value is None else parse_moment(value, name) for name, value in given.items())
    if start is not None and end is not None and end <= start:
        raise InvalidInput(
            f"roce_window_end ({given['roce_window_end']}) is not after roce_window_start "
            f"({given['roce_window_start']}); check their dates and zones"
        )
    reserve = variables("roce_rollback_reserve", DEFAULT_RESERVE)
    timeout = variables("roce_confirm_timeout", DEFAULT_CONFIRM_TIMEOUT)
    return Clock(
        start,
        end,
        to_seconds(reserve, "roce_rollback_reserve", 0, _MAX_RESERVE_SECONDS),
        to_seconds(timeout, "roce_confirm_timeout", 1, MAX_CONFIRM_SECONDS - _MAX_RESERVE_SECONDS),
    )
