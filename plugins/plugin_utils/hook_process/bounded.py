"""Runs a program for a limited time, and no longer than the controller lives."""

from __future__ import annotations

import multiprocessing
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_KEPT_BYTES = 16384


@dataclass(frozen=True)
class Ending:
    stopped: str | None  # Why the program was not left to finish.
    status: int | None
    stdout: str
    stderr: str


def _controller_is_gone() -> bool:
    """Ansible's workers survive a controller that is killed."""
    controller = multiprocessing.parent_process()
    return controller is not None and controller.pid != os.getppid()


@contextmanager
def run(argv: Sequence[str], environment: Mapping[str, str], directory: Path, timeout: int) -> Iterator[Ending]:
    """Waits for the program. If it is still running, leaving the block ends it and removes `directory`."""
    if _controller_is_gone():
        yield Ending("it was not started, because the controller has ended", None, "", "")
        return
    # Leaving the block closes the supervisor's standard input, and waits for it.
    with subprocess.Popen(
        [sys.executable, "-I", str(_SUPERVISOR), str(directory), *argv],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as supervisor:
        yield _wait(supervisor, timeout)


def _wait(supervisor: subprocess.Popen[bytes], timeout: int) -> Ending:
    started = time.monotonic()
    stdout, stderr = bytearray(), bytearray()
    stopped = status = None
    with selectors.DefaultSelector() as selector:
        for pipe, tail in ((supervisor.stdout, stdout), (supervisor.stderr, stderr)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, tail)
        # The pipes may never close: a hook can leave a daemon that holds them.
        while status is None and stopped is None:
            status = supervisor.poll()
            for key, _events in selector.select(0.05 if status is None else 0):
                chunk = os.read(key.fd, 1 << 20)
                key.data[:] = (key.data + chunk)[-_KEPT_BYTES:]
                if not chunk:
                    selector.unregister(key.fileobj)
            if status is None and _controller_is_gone():
                stopped = "it was stopped, because the controller has ended"
            elif status is None and 0 < timeout <= time.monotonic() - started:
                stopped = f"it was stopped after {timeout} s (roce_hook_timeout)"
    return Ending(stopped, status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))
