"""How one ansible-playbook's forked tasks share its run.

The files are private to that process, and in memory where the machine allows, so that a full disk cannot stop a
rollback. Losing them loses nothing: nodes undo from their own journals.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import shutil
import stat
from functools import cache
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._errors import FabricError
from . import controller

_MEMORY = Path("/dev/shm")
_PREFIX = "rdmaops-run"


@cache
def own_directory() -> Path:
    local_tmp = Path(constants.DEFAULT_LOCAL_TMP)
    # That directory's name is random, which makes this one hard to guess.
    digest = hashlib.sha256(os.fsencode(local_tmp)).hexdigest()[:16]
    name = f"{_PREFIX}.{controller.machine()}.{controller.process_id()}.{digest}"
    return (_MEMORY if os.access(_MEMORY, os.W_OK) else local_tmp) / name


def _is_private(path: Path) -> bool:
    found = path.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077


class Ledger:
    def __init__(self) -> None:
        self.directory = own_directory()

    def start(self) -> None:
        """Empty, for a new run. What killed runs left is removed too."""
        self.clear()
        for other in self.directory.parent.glob(f"{_PREFIX}.{controller.machine()}.*"):
            pid = other.name.split(".")[-2]
            if pid.isdigit() and not controller.runs_ansible(int(pid)):
                shutil.rmtree(other, ignore_errors=True)
        self.directory.mkdir(mode=0o700)

    def clear(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def read(self, *key: object) -> Any:
        """None if nothing was written."""
        try:
            content = self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        if not _is_private(self.directory):
            raise FabricError(f"{self.directory} is not private to this user; remove it, and run again")
        return pickle.loads(content)

    def write(self, value: object, *key: object) -> None:
        """Atomically."""
        scratch = self.directory / f".{os.getpid()}"
        scratch.write_bytes(pickle.dumps(value))
        scratch.replace(self._path(key))

    def remove(self, *key: object) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: tuple[object, ...]) -> Path:
        """A node's name may be too long for a file's, or hold a slash."""
        return self.directory / hashlib.sha256(repr([str(part) for part in key]).encode()).hexdigest()
