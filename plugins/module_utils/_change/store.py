"""The directory that holds a node's journals, and its lock."""

from __future__ import annotations

import re
from contextlib import AbstractContextManager

from .._errors import InvalidInput
from .._io import System
from .._values import clean
from .journal import Journal

STATE_DIR = "/var/lib/rdmaops"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_SUFFIX = ".journal"


def parse_change_id(value: object, name: str = "change_id") -> str:
    text = clean(value)
    if not _NAME.fullmatch(text) or ".." in text:
        raise InvalidInput(
            f"{name}: {str(value)!r} is not a change id; give a name such as CHG0042: "
            "up to 64 letters, digits, single dots, dashes and underscores, starting with a letter or digit"
        )
    return text


class Store:
    def __init__(self, system: System, directory: str = STATE_DIR) -> None:
        self._system = system
        self._changes = f"{directory}/changes"
        self.directory = directory

    def exists(self) -> bool:
        return self._system.exists(self._changes)

    def lock(self, wait: float = 120) -> AbstractContextManager[None]:
        """Shared by Ansible, the timer and boot."""
        self._system.makedirs(self.directory, 0o700)
        self._system.makedirs(self._changes, 0o700)
        return self._system.lock(f"{self.directory}/lock", wait)

    def find(self, change_id: str) -> Journal | None:
        journal = self._journal(change_id)
        try:
            journal.load()
        except FileNotFoundError:
            return None
        return journal

    def journals(self) -> list[Journal]:
        """Oldest first."""
        names = self._system.listdir(self._changes) if self.exists() else []
        ids = [name[: -len(_SUFFIX)] for name in names if name.endswith(_SUFFIX)]
        found = (self.find(change_id) for change_id in ids if _NAME.fullmatch(change_id))
        return sorted((journal for journal in found if journal), key=lambda journal: journal.sequence)

    def create(self, change_id: str, node: str) -> Journal:
        journal = self._journal(change_id)
        journal.create(node, 1 + max((other.sequence for other in self.journals()), default=0))
        return journal

    def discard(self, journal: Journal) -> None:
        self._system.remove(journal.path)

    def _journal(self, change_id: str) -> Journal:
        return Journal(self._system, f"{self._changes}/{parse_change_id(change_id)}{_SUFFIX}", change_id)
