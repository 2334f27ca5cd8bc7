"""A program that runs a hook's command, and ends it with all its descendants when standard input closes.

Usage: supervisor.py DIRECTORY COMMAND...

Standard input also closes when the caller is killed, so the hook and its private DIRECTORY cannot outlive the run.
"""

from __future__ import annotations

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_PER_SIGNAL = 2


def _descendants() -> list[int]:
    """Ansible's workers start sessions of their own, so a process group would miss them."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            state, parent = (stat / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(stat.name))
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, []))
    return found[1:]


def _end(child: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        signalled: set[int] = set()
        give_up = time.monotonic() + _SECONDS_PER_SIGNAL
        while time.monotonic() < give_up:
            # Without /proc, the process group is all that can be found.
            living = _descendants() or ([-child.pid] if child.poll() is None else [])
            if not living:
                return
            for pid in set(living) - signalled:
                with suppress(OSError):
                    os.kill(pid, number)
            signalled.update(living)
            time.sleep(0.02)


def main(directory: str, *argv: str) -> int:
    if sys.platform == "linux":
        # A descendant that detaches itself then becomes this process's child, and can still be found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        sys.stderr.write(f"cannot run {argv[0]}: {error.strerror}\n")
        return 127
    while child.poll() is None:
        if select.select([sys.stdin], [], [], 0.02)[0]:
            _end(child)
            shutil.rmtree(directory, ignore_errors=True)
            return 1
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
