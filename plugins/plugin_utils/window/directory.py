"""A run's evidence directory, which no two runs use at once."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path
from typing import Callable

from ...module_utils._change.claim import Claim
from ...module_utils._change.journal import timestamp
from ...module_utils._errors import FabricError, Refused, describe
from ..evidence import read_json_if_present, write_json

EARLIER = "earlier"
_OWNER = ".running"
_KEPT_IN_PLACE = ("before", "rollback", EARLIER)


def take_directory(directory: Path, claim: Claim, is_alive: Callable[[Claim], bool | None]) -> None:
    """Refuse a second run under one id, and move the previous run's evidence aside instead of overwriting it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory / ".lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            owner = read_json_if_present(directory / _OWNER)
            if owner and "process" in owner and is_alive(owner):
                raise Refused(f"{owner['controller']} is already running this change ({directory}); let it finish")
            write_json(directory / _OWNER, {**claim, "members": []})
        old = [path for path in directory.iterdir() if path.name not in _KEPT_IN_PLACE and path.name[0] != "."]
        if old:
            ended = timestamp(max(path.stat().st_mtime for path in old)).replace(":", "")
            archive = directory / EARLIER / f"{ended}-{os.urandom(2).hex()}"
            archive.mkdir(parents=True)
            for path in old:
                path.rename(archive / path.name)
    except OSError as error:
        raise FabricError(f"cannot keep evidence in {directory} ({describe(error)}); set roce_evidence_dir") from error


def release_directory(directory: Path) -> None:
    (directory / _OWNER).unlink(missing_ok=True)
