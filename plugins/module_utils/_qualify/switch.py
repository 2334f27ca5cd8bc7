"""A switch under qualification, through its system's bench."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Callable

from .._change.apply import Options
from .._change.writing import show
from .._checks import FAILED, HELD, NOT_APPLICABLE, UNKNOWN, Check, check
from .._errors import FabricError, InvalidInput, Refused, Unsupported, describe
from .._profile import Profile, parse_profile
from .._switch.bench import Bench, SwitchTrial
from .._switch.model import PHYSICAL
from .steps import other_profile

SWITCH_SPEC: dict[str, dict[str, Any]] = {
    "profile": {"type": "raw"},
    "settings": {"type": "dict", "default": {}},
    "peers": {"type": "list", "elements": "str", "default": []},
}
_SAVED, _WAITING = "the saved configuration", "the change that awaits confirmation"
_PREVIEW = Options(allow_disruption=True, allow_irreversible=True, allow_incomplete_rollback=True, check_mode=True)


def short_name(name: object) -> str:
    return str(name).partition(".")[0].lower()


def _state(snapshot: Mapping[str, Any]) -> dict[str, Any]:
    """The running values, and those that a reboot would load in their place."""
    return {**snapshot["config"], _SAVED: snapshot["startup"], _WAITING: snapshot["awaiting_confirm"]}


def _together(trials: Iterable[SwitchTrial]) -> SwitchTrial:
    settings: dict[str, list[Any]] = {}
    for trial in trials:
        for option, items in (trial.settings or {}).items():
            settings.setdefault(option, []).extend(items)
    return SwitchTrial("every feature", settings)


class Switch:
    # Long enough for a slow switch to be read back.
    timer_seconds = 60

    def __init__(self, bench: Bench, params: Mapping[str, Any]) -> None:
        self._bench, self._params = bench, params
        self._profile = parse_profile(params["profile"])
        self._other = other_profile(self._profile)
        self.journal_directory = bench.journal_directory()
        self.excused: list[str] = []

    def _plan(self, profile: Profile, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
        plan: list[dict[str, Any]] = self._bench.apply(profile, settings, _PREVIEW)["plan"]
        return plan

    def _first_profile(self) -> tuple[Profile, list[dict[str, Any]]]:
        """The first that changes the switch. An old release has no priorities to choose, only the mode."""
        try:
            plan = self._plan(self._other, {})
            if plan:
                return self._other, plan
        except (Unsupported, InvalidInput):
            pass
        plan = self._plan(self._profile, {})
        opposite = replace(self._profile, mode="lossy" if self._profile.lossless else "lossless")
        return (self._profile, plan) if plan else (opposite, self._plan(opposite, {}))

    def inspect(self) -> dict[str, Any]:
        snapshot = self._bench.snapshot()
        plan = [*self._plan(self._profile, self._params["settings"]), *self._first_profile()[1]]
        ports = (port for port in snapshot["ports"].values() if port["type"] == PHYSICAL)
        return {
            "hostname": snapshot["hostname"],
            "hardware": [f"{snapshot['system']} release {snapshot['release']}, model {snapshot.get('model')}"],
            "neighbours": sorted({its["system"] for port in ports for its in port["neighbors"] if its["system"]}),
            "start": _state(snapshot),
            "plan": plan,
            "checks": self._bench.untried(),
        }

    def changes(self) -> list[dict[str, Any]]:
        result = self._bench.change(None)
        if result.get("switch_error"):
            raise FabricError(result["switch_error"])
        changes: list[dict[str, Any]] = result["changes"]
        return changes

    def differences(self, start: Mapping[str, Any]) -> dict[str, str]:
        snapshot = self._bench.snapshot()
        now = _state(snapshot)
        return {
            name: f"{name} is {show(now.get(name))}, and was {show(start.get(name))}"
            for name in sorted({*now, *start})
            if now.get(name) != start.get(name)
        }

    def arm(self, options: Options) -> None:
        self._bench.apply(self._first_profile()[0], {}, options)

    def try_writes(self, options: Callable[[], Options]) -> Iterator[tuple[Check, list[str]]]:
        profile = self._first_profile()[0]
        first = self._try(SwitchTrial(f"RoCE {profile.mode} on priority {profile.priority}", {}), profile, options())
        yield first
        if not first[1]:
            return
        port = self._port_to_a_peer()
        snapshot = self._bench.snapshot([port] if port else [])
        yield from ((found, []) for found in self._bench.judge_waiting(snapshot, str(options().change_id)))
        trials = self._bench.trials(snapshot, profile, port)
        # An apply is slow, so the features are tried one by one only to find out which of them fails.
        together, written = self._try(_together(trials), profile, options())
        for trial in trials:
            if written and trial.settings:
                yield check(trial.name, together["verdict"], ""), written
            else:
                yield self._try(trial, profile, options())

    def _port_to_a_peer(self) -> str | None:
        peers = set(map(short_name, self._params["peers"]))
        for name, port in self._bench.snapshot()["ports"].items():
            if port["type"] == PHYSICAL and any(short_name(its["system"]) in peers for its in port["neighbors"]):
                return str(port["bond"] or name)
        return None

    def _try(self, trial: SwitchTrial, profile: Profile, options: Options) -> tuple[Check, list[str]]:
        if trial.settings is None:
            return check(trial.name, UNKNOWN, f"not tried: {trial.why_not}"), []
        try:
            plan = self._bench.apply(profile, trial.settings, options)["plan"]
        except Unsupported as error:
            return check(trial.name, NOT_APPLICABLE, str(error)), []
        except (InvalidInput, Refused) as error:
            return check(trial.name, UNKNOWN, f"not tried: {error}"), []
        except (FabricError, OSError) as error:
            return check(trial.name, FAILED, describe(error)), []
        if not plan:
            return check(trial.name, UNKNOWN, "not tried: the switch has that value already"), []
        return check(trial.name, HELD, ""), [step["target"] for step in plan]

    def apply_profile(self, options: Options) -> None:
        self._bench.apply(self._profile, self._params["settings"], options)

    def roll_back(self, change_id: str) -> None:
        self._bench.roll_back(change_id)

    def judge_ended(self, how: str) -> list[Check]:
        return self._bench.judge_ended(how)
