"""What a switch system supplies on the node for the qualify playbook."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from .._change.apply import Options
from .._checks import Check
from .._profile import Profile


class SwitchTrial(NamedTuple):
    name: str
    # As in roce_switch_settings. None for a write that cannot be tried, and `why_not` then says why.
    settings: Mapping[str, list[Any]] | None
    why_not: str = ""


class Bench(Protocol):
    """Each method works as a module run of its own would, and keeps nothing that it has read."""

    def journal_directory(self) -> str: ...

    def apply(self, profile: Profile, settings: Mapping[str, Any], options: Options) -> dict[str, Any]:
        """The profile module's result."""

    def change(self, change_id: str | None) -> dict[str, Any]:
        """The result of the module that shows changes."""

    def roll_back(self, change_id: str) -> dict[str, Any]:
        """The rollback module's result."""

    def snapshot(self, ports: Iterable[str] = ()) -> dict[str, Any]:
        """With all that can be read of these ports."""

    def trials(self, snapshot: Mapping[str, Any], profile: Profile, port: str | None) -> list[SwitchTrial]:
        """A write of each feature, to a switch that has the profile. `port` is cabled to a spare host."""

    def judge_waiting(self, snapshot: Mapping[str, Any], change_id: str) -> list[Check]:
        """The assumptions that show while a change of this run awaits confirmation."""

    def judge_ended(self, how: str) -> list[Check]:
        """Those that show once the latest change has ended, by `expiry` or by `rejection`."""

    def untried(self) -> list[Check]:
        """Those that no trial can show."""


class Withholder(Protocol):
    """Cuts a recorded reply down to what the collection reads. The rest never leaves the node."""

    # The names that were left in, for the controller to replace.
    names: set[str]

    def reply(self, operation: str, arguments: list[Any], reply: Any) -> Any: ...
