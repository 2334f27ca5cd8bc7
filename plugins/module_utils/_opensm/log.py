"""What the end of opensm's log says about sweeps and routing."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from typing import Any

from .._io import System

TAIL_BYTES = 2 * 1024 * 1024
RECENT_SECONDS = 600
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_ENTRY = re.compile(r"^([A-Z][a-z]{2}) +(\d+) (\d\d):(\d\d):(\d\d) \d+ \[\w+\] 0x\w\w -> (.*)", re.MULTILINE)
_ENGINE = re.compile(r"(\S+) tables configured on all switches")


def read_log(system: System, path: str) -> dict[str, Any]:
    """Only the running process counts. opensm buffers its log unless force_log_flush is TRUE, so this may lag."""
    with system.open_binary(path) as stream:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - TAIL_BYTES))
        text = stream.read(TAIL_BYTES).decode("utf-8", "replace")
    now = system.now()
    sweeps: list[float] = []
    errors: Counter[str] = Counter()
    engine = None
    for *moment, message in _ENTRY.findall(text):
        if message.startswith(("OpenSM ", "Exiting SM")):
            sweeps, errors, engine = [], Counter(), None
        elif message.startswith(("SUBNET UP", "Errors during initialization")):
            sweeps.append(_age(moment, now))
        elif routed := _ENGINE.search(message):
            engine = routed[1]
        elif (error := re.search(r"ERR [0-9A-F]{4}|PARSE ERROR", message)) and _age(moment, now) <= RECENT_SECONDS:
            errors[error[0]] += 1
    recent = [age for age in sweeps if age <= RECENT_SECONDS]
    return {
        "size": size,
        "routing_engine": engine,
        "sweeps": len(sweeps),
        "recent_sweeps": len(recent),
        # A burst, such as one change causes, falls into one or two minutes.
        "minutes_with_sweeps": len({min(age, RECENT_SECONDS - 1) // 60 for age in recent}),
        "recent_errors": dict(errors.most_common(10)),
    }


def _age(moment: list[str], now: float) -> float:
    """The log has local time and no year."""
    month, (day, hour, minute, second) = _MONTHS.find(moment[0]) // 4 + 1, map(int, moment[1:])
    year = time.localtime(now).tm_year
    ages = (now - time.mktime((year - back, month, day, hour, minute, second, 0, 0, -1)) for back in (0, 1))
    return max(0.0, next((age for age in ages if age > -86400), 0.0))
