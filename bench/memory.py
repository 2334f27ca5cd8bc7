"""The memory that a run adds to the machine, with all its forks."""

from __future__ import annotations

import os
import time
from pathlib import Path

MEMINFO = Path("/proc/meminfo")
# What processes hold and the kernel cannot drop. A page that forks share counts once.
HELD_BY_PROCESSES = ("AnonPages", "PageTables")
SECONDS_BETWEEN_SAMPLES = 0.05


def held_megabytes(meminfo: Path = MEMINFO) -> float:
    fields = dict(line.split(":") for line in meminfo.read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in HELD_BY_PROCESSES) * 1024 / 1e6


def peak_held_megabytes(child_pid: int) -> float:
    """Sample until the child ends, and leave it for the caller to reap."""
    peak = held_megabytes()
    while not os.waitid(os.P_PID, child_pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        time.sleep(SECONDS_BETWEEN_SAMPLES)
        peak = max(peak, held_megabytes())
    return peak
