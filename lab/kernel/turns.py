"""First come, first served among this machine's test runs: two labs at once starve each other."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .support import cache_dir, locked, progress


@contextmanager
def my_turn() -> Iterator[None]:
    """Hold a locked ticket and wait for all earlier ones. A dead process's lock goes with it."""
    queue = cache_dir() / "queue"
    queue.mkdir(exist_ok=True)
    with locked(cache_dir() / "queue.lock"):
        earlier = sorted(queue.iterdir())
        path = queue / f"{time.time_ns()}-{os.getpid()}"
        ticket = path.open("w")
        fcntl.flock(ticket, fcntl.LOCK_EX)
    try:
        if earlier:
            progress(f"Waiting for {len(earlier)} earlier user(s) of the lab")
        for other in earlier:
            with suppress(FileNotFoundError), other.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                other.unlink()
        yield
    finally:
        path.unlink(missing_ok=True)
        ticket.close()
