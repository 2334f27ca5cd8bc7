"""A time limit for work in one of Ansible's worker processes."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


class TimedOut(BaseException):
    """Not an Exception, which connection plugins would catch and retry."""


def _ring(number: int, frame: object) -> None:
    raise TimedOut


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """0 is no limit. The alarm of a task's own `timeout` keyword still rings when it is due."""
    outer = signal.getitimer(signal.ITIMER_REAL)[0]
    if not seconds or 0 < outer <= seconds:
        yield
        return
    began = time.monotonic()
    handler = signal.signal(signal.SIGALRM, _ring)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, handler)
        if outer:
            signal.setitimer(signal.ITIMER_REAL, max(outer - (time.monotonic() - began), 0.001))
