"""The memory of a process and all its descendants together."""

from __future__ import annotations

import contextlib
import time

import psutil

SECONDS_BETWEEN_SAMPLES = 0.5


def tree_megabytes(root: psutil.Process) -> float:
    """Proportional set sizes, so that the pages which forks share count once."""
    total = 0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def peak_tree_megabytes(child_pid: int) -> float:
    """Sample until the child ends, and leave it for the caller to reap."""
    child, peak = psutil.Process(child_pid), 0.0
    while child.status() != psutil.STATUS_ZOMBIE:
        peak = max(peak, tree_megabytes(child))
        time.sleep(SECONDS_BETWEEN_SAMPLES)
    return peak
