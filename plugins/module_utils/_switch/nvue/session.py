"""One module run against one switch: the engine's node, and the journal kept in step with the switch's timer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ..._change.journal import OPEN, ROLLED_BACK, Journal, event
from ..._change.lifecycle import expired
from ..._change.node import Node
from ..._change.setting import Setting
from ..._errors import FabricError, Unsupported
from ..._io import System
from .commit import Committer
from .connection import apply_choices, connect
from .following import Follower
from .journals import CONFIRMING, WAITING, SwitchJournal, SwitchStore, unfinished_attempt
from .setting import Config
from .switch import Switch
from .tokens import check_lifetime


class Session:
    def __init__(self, system: System, params: Mapping[str, Any]) -> None:
        connection = connect(system, params)
        self.system = system
        self._apply_timeout = connection.apply_timeout
        self.switch = Switch(connection.transport)
        accept_warnings, save = apply_choices(params)
        follower = Follower(system, connection.transport, connection.apply_timeout, accept_warnings)
        self.committer = Committer(self.switch, follower, save)
        self._config = Config(self.committer)
        self._store = SwitchStore(system, connection.journal_dir, self._relocked)
        self.node = Node(system, connection.node, self._store, self._setting, self.committer, connection.local)

    def _setting(self, name: str) -> Setting:
        if name != self._config.name:
            raise Unsupported(f"{name!r} is not a switch setting; for a host use roce_rollback")
        return self._config

    def _relocked(self, stale: bool) -> None:
        if stale:
            self.switch.forget()
        self.committer.journal = self._unfinished()

    def _unfinished(self) -> Journal | None:
        journals = reversed(self._store.journals())
        return next((journal for journal in journals if journal.state == OPEN or unfinished_attempt(journal)), None)

    def require_login(self, confirm_timeout: int | None) -> None:
        """Before a change begins. Confirming and undoing are tried for as long as the switch allows."""
        expires = self.switch.transport.login_expires
        if expires is not None:
            warnings = check_lifetime(expires - self.system.now(), confirm_timeout, self._apply_timeout)
            self.committer.warnings += warnings

    def catch_up(self, read_only: bool) -> None:
        """Close a change that the switch has undone by itself, through its timer or a reboot."""
        self.committer.journal = self._unfinished()
        if unfinished_attempt(self.committer.journal) and self.switch.release:
            # Finding the release read the configuration, which must be newer than the state of a moving revision.
            self.switch.forget()
        if not self._undone_by_switch():
            return
        with contextlib.nullcontext() if read_only else self._store.lock():
            journal = self.committer.journal
            if isinstance(journal, SwitchJournal) and self._undone_by_switch():
                events = [event("restored", entry.key) for entry in journal.held]
                events.append(event("state", state=ROLLED_BACK, by="timer"))
                if read_only:
                    journal.pretend(*events)
                else:
                    self.committer.clean_up()
                    journal.append_if_possible(*events)

    def _undone_by_switch(self) -> bool:
        journal = self.committer.journal
        if journal is None or journal.state != OPEN or not journal.deadline or not journal.held:
            return False
        attempt = unfinished_attempt(journal)
        # Before its deadline, a change whose revision never went live can still be resumed.
        if journal.damaged_lines or not (
            expired(self.node, journal) or (attempt and attempt.phase in (WAITING, CONFIRMING))
        ):
            return False
        self.committer.running()
        return not self.committer.own_waiting() and not self.committer.live_values()

    @contextlib.contextmanager
    def reporting(self, result: dict[str, Any]) -> Iterator[None]:
        """Add this run's warnings to its result, or to its failure."""
        try:
            yield
        except FabricError as error:
            error.details["warnings"] = [*error.details.get("warnings", []), *self.committer.warnings]
            raise
        result["warnings"] = [*result.get("warnings", []), *self.committer.warnings]
