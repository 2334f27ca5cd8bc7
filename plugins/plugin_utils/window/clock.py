"""The change window's times."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from ...module_utils._errors import InvalidInput
from ...module_utils._values import clean, to_seconds
from ...module_utils._writer import MAX_CONFIRM_SECONDS
from ..inventory import Variables

DEFAULT_RESERVE = "5m"
DEFAULT_CONFIRM_TIMEOUT = "1h"
_MAX_RESERVE_SECONDS = 4 * 3600
_MOMENT = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]| +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(.*)",
    re.ASCII,
)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?", re.ASCII)
_EXAMPLE = "write it like 2026-03-01T02:00:00+01:00, 2026-03-01T01:00Z or '2026-03-01 02:00 Europe/Berlin'"


def parse_moment(value: object, name: str) -> float:
    """Seconds since the epoch. An unquoted YAML timestamp arrives as a datetime, whose text has the same form."""
    text = clean(value)
    match = _MOMENT.fullmatch(text)
    if not match:
        raise InvalidInput(f"{name}: {text!r} is not a date and time; {_EXAMPLE}")
    if not match[7]:
        raise InvalidInput(f"{name}: {text!r} has no time zone; {_EXAMPLE}")
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    try:
        # 24:00 is the end of the day.
        midnight = (hour, minute, second) == (24, 0, 0)
        local = datetime(year, month, day, 0 if midnight else hour, minute, second, tzinfo=_zone(match[7]))
        local += timedelta(days=midnight)
    except (ValueError, KeyError, OSError, OverflowError):
        raise InvalidInput(f"{name}: {text!r} is not a real date, time and zone; {_EXAMPLE}") from None
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise InvalidInput(f"{name}: the clocks change at {text!r}, so it is ambiguous; give an offset such as +01:00")
    return local.timestamp()


def _zone(text: str) -> tzinfo:
    if text.upper() in ("Z", "UTC", "GMT"):
        return timezone.utc
    offset = _OFFSET.fullmatch(text)
    if offset:
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if "/" not in text:
        # Abbreviations such as CST name several zones.
        raise ValueError(text)
    return ZoneInfo(text)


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
