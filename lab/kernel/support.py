"""What every part of the lab shares: its error, its cache, progress lines and waiting."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
_STARTED = time.monotonic()


class LabError(Exception):
    """The lab cannot do what was asked; the message is for the user."""


def progress(message: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {message}", file=sys.stderr, flush=True)


def cache_dir() -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "rdmaops-lab"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def digest(*inputs: str | Path) -> str:
    """A short hash of texts, files and directory trees."""
    total = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            total.update(item.encode())
            continue
        for path in sorted([item, *item.rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                total.update(str(path.relative_to(item)).encode() + path.read_bytes())
    return total.hexdigest()[:12]


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's directory of that name, built first if need be. An interrupted build leaves nothing."""
    final = cache_dir() / name
    if final.is_dir():
        return final
    with locked(cache_dir() / f"{name.partition('-')[0]}.lock"):
        if not final.is_dir():
            partial = final.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                partial.rename(final)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return final


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run_tool(*command: str | Path) -> str:
    """Run a program on this machine; a failure carries the end of its output."""
    environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            output = process.communicate()[0]
        except BaseException:
            # Not a kill: mmdebstrap has mounts to undo.
            process.terminate()
            if process.stdout and not process.stdout.closed:
                process.stdout.read()
            process.wait()
            raise
    if process.returncode:
        raise LabError(f"{command[0]} failed:\n" + "\n".join(output.splitlines()[-25:]))
    return output


def wait_until(condition: Callable[[], object], what: str, timeout: float = 300, interval: float = 0.2) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Gave up after {timeout:.0f} s of waiting for {what}.")
        time.sleep(interval)
