"""One module run against the SONiC switch that it runs on."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._change.apply import Options
from ..._change.journal import OPEN
from ..._change.node import Guard, Node
from ..._change.plan import Plan
from ..._change.setting import Setting, Want
from ..._change.store import Store
from ..._errors import FabricError, Refused, Unsupported
from ..._profile import Profile
from .config import SETTING, table_of, with_values
from .derive import derive, refuse_settings
from .guard import SonicGuard
from .setting import ConfigField
from .switch import Switch


class SonicDriver:
    def __init__(self, switch: Switch, store: Store, timer: Guard) -> None:
        self._switch, self._setting = switch, ConfigField(switch)
        self._profile = Profile()
        self._settings: Mapping[str, Any] = {}
        self.warnings: list[str] = []
        guard = SonicGuard(switch, self._setting, timer, self.warnings)
        self.node = Node(switch.system, switch.system.hostname(), store, self._lookup, guard)

    def _lookup(self, name: str) -> Setting:
        if name != SETTING:
            raise Unsupported(f"{name!r} is not a setting of a SONiC switch; roll it back where it was recorded")
        return self._setting

    def ask_for(self, profile: Profile, settings: Mapping[str, Any]) -> None:
        self._profile, self._settings = profile, settings

    def wants(self, options: Options) -> Sequence[Want]:
        refuse_settings(self._settings)
        # A run that died is finished as it was planned: between its stages, the rows to plan from are gone.
        journal = self.node.store.find(options.change_id) if options.change_id else None
        held = journal.held if journal and journal.state == OPEN else []
        values = {entry.key.target: entry.after for entry in held if entry.unfinished}
        more, warnings = derive(with_values(self._switch.config(), values), self._profile, self._switch.release)
        self.warnings += warnings
        return [Want(SETTING, target, value) for target, value in sorted({**values, **more}.items())]

    def review(self, plan: Plan) -> None:
        """A switch that is behind already could never show that a write, or its undoing, has arrived."""
        if problem := self._setting.lasting_lag({table_of(step.target) for step in plan.steps}):
            raise Refused(f"{problem}; look in /var/log/syslog. Nothing was changed")

    def verify(self) -> None:
        """Each write has waited for the ASIC already."""

    @contextlib.contextmanager
    def reporting(self, result: dict[str, Any]) -> Iterator[None]:
        try:
            yield
        except FabricError as error:
            error.details["warnings"] = [*error.details.get("warnings", ()), *self.warnings]
            raise
        result.update(release=self._switch.release, warnings=[*result.get("warnings", ()), *self.warnings])

    def snapshot(self) -> dict[str, Any]:
        return self._switch.snapshot()
