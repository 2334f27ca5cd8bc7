"""The ansible-playbook process: how it names itself in a claim, and whether another one is still alive."""

from __future__ import annotations

import multiprocessing
import os
import socket
from pathlib import Path

from ...module_utils._change.claim import Claim


def process_id() -> int:
    """Tasks run in its children."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def machine() -> str:
    """Equal for two processes whose ids mean the same. Containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}-{namespace.stat().st_ino if namespace.exists() else 0}"


def runs_ansible(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    try:
        # The id may have gone to another program.
        return b"ansible" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return True


def new_claim() -> Claim:
    return Claim(
        run=os.urandom(8).hex(),
        replaces=[],
        members=[],
        groups=[],
        controller=f"process {process_id()} on {socket.gethostname()}",
        process=f"{machine()}:{process_id()}",
    )


def is_alive(claim: Claim) -> bool | None:
    """None for a run on another machine. An earlier run of this very process has ended."""
    where, _colon, pid = claim["process"].rpartition(":")
    if where != machine() or not pid.isdigit():
        return None
    return int(pid) != process_id() and runs_ansible(int(pid))
