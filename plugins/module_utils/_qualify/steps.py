"""The four steps of a qualification on one node, whatever its kind. Each is one recorded module run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Protocol, cast

from .._change.apply import Options
from .._change.journal import OPEN, ROLLBACK_INCOMPLETE, ROLLED_BACK
from .._change.store import parse_change_id
from .._checks import FAILED, HELD, UNKNOWN, Check, check, judged
from .._errors import FabricError, Refused, describe
from .._io import System
from .._profile import Profile, dscp_to_tos
from .._switch.bench import Withholder
from .._values import some
from .tape import Recorder

QUALIFY_SPEC: dict[str, dict[str, Any]] = {
    "step": {"type": "str", "required": True, "choices": ["inspect", "arm", "try", "put_back"]},
    "change_id": {"type": "str", "required": True},
    "confirm_timeout": {"type": "int", "default": 3600},
    "start": {"type": "dict", "default": {}},
    "lasting": {"type": "list", "elements": "str", "default": []},
    "allow_disruption": {"type": "bool", "default": False},
    "allow_irreversible": {"type": "bool", "default": False},
    "allow_incomplete_rollback": {"type": "bool", "default": False},
}
TIMER, WRITES = "-timer", "-writes"
# How late a timer may be, with the undoing that it starts.
_TIMER_PATIENCE = 120
_STEP_PATIENCE = 600


class Subject(Protocol):
    """A host or a switch. Its state maps a name to each value that a trial may touch."""

    timer_seconds: int
    journal_directory: str
    # The values that the profile's own irreversible writes may leave changed.
    excused: list[str]

    def inspect(self) -> dict[str, Any]:
        """`hostname`, `hardware`, `neighbours`, `plan`, `start` and `checks`. Raises if no trial may be made."""

    def changes(self) -> list[dict[str, Any]]: ...

    def differences(self, start: Mapping[str, Any]) -> dict[str, str]: ...

    def arm(self, options: Options) -> None:
        """Make one write, and leave it to the timer."""

    def try_writes(self, options: Callable[[], Options]) -> Iterator[tuple[Check, list[str]]]:
        """Each check comes with the names of the values that it wrote."""

    def apply_profile(self, options: Options) -> None: ...

    def roll_back(self, change_id: str) -> None: ...

    def judge_ended(self, how: str) -> list[Check]: ...


def other_profile(profile: Profile) -> Profile:
    """Lossless in another class, so that a node which has the profile is written to all the same."""
    priority = next(number for number in (2, 1, 3) if number not in (profile.priority, profile.cnp_priority))
    dscp, cnp_dscp = [number for number in (34, 50, 36, 52) if number not in (profile.dscp, profile.cnp_dscp)][:2]
    return replace(profile, mode="lossless", priority=priority, dscp=dscp, tos=dscp_to_tos(dscp), cnp_dscp=cnp_dscp)


def run_step(
    system: System,
    params: Mapping[str, Any],
    withholder: Withholder,
    make_subject: Callable[[System], Subject],
) -> dict[str, Any]:
    """A step that breaks off returns its checks and its tape too, since those are what explains it."""
    recorder = Recorder(system, withholder, parse_change_id(params["change_id"]))
    result: dict[str, Any] = {"changed": params["step"] != "inspect", "checks": []}
    try:
        taped = cast("System", recorder)
        taped.hostname()
        _Steps(taped, make_subject(taped), params, result).run()
    except Exception as error:
        expected = isinstance(error, (FabricError, OSError))
        message = describe(error) if expected else f"unexpected {describe(error)}; please report it, with the bundle"
        raise FabricError(message, **result, tape=recorder.tape()) from error
    return {**result, "tape": recorder.tape()}


@dataclass
class _Steps:
    system: System
    subject: Subject
    params: Mapping[str, Any]
    result: dict[str, Any]
    deadline: float = field(init=False)

    def __post_init__(self) -> None:
        self.deadline = self.system.monotonic() + self.params["confirm_timeout"]
        self.checks: list[Check] = self.result["checks"]

    def run(self) -> None:
        if self.params["step"] == "inspect":
            self.inspect()
            return
        # A step that the controller gave up on may still be writing, and nothing is back until it has ended.
        directory = self.subject.journal_directory
        for path in (directory, f"{directory}/changes"):
            self.system.makedirs(path, 0o700)
        with self.system.lock(f"{directory}/changes/qualify.lock", _STEP_PATIENCE):
            {"arm": self.arm, "try": self.try_all, "put_back": self.put_back}[self.params["step"]]()

    def _id(self, suffix: str = "") -> str:
        return f"{self.params['change_id']}{suffix}"

    def _options(self, suffix: str = "") -> Options:
        left = int(self.deadline - self.system.monotonic())
        if left < 1:
            raise Refused("the deadline has passed; book a longer window, or raise roce_confirm_timeout")
        consents = {name: self.params[name] for name in QUALIFY_SPEC if name.startswith("allow_")}
        return Options(self._id(suffix), left, **consents)

    def _change(self, suffix: str) -> dict[str, Any]:
        return next((its for its in self.subject.changes() if its["change_id"] == self._id(suffix)), {})

    def _differences(self) -> dict[str, str]:
        found = self.subject.differences(self.params["start"])
        return {name: text for name, text in found.items() if name not in self.subject.excused}

    def inspect(self) -> None:
        changes = self.subject.changes()
        for change in changes:
            if change["state"] == OPEN:
                raise Refused(f"change {change['change_id']} is still open; confirm it or roll it back first")
        if changes and changes[-1]["state"] == ROLLBACK_INCOMPLETE and not self.params["allow_incomplete_rollback"]:
            raise Refused(
                f"change {changes[-1]['change_id']} is not fully rolled back; repeat its rollback, "
                "or set allow_incomplete_rollback"
            )
        self.result.update(self.subject.inspect())

    def arm(self) -> None:
        try:
            self.subject.arm(replace(self._options(TIMER), confirm_timeout=self.subject.timer_seconds))
        except (FabricError, OSError) as error:
            self.checks.append(check("dead-man timer", FAILED, f"no write could be put under it: {describe(error)}"))
            raise FabricError("its timer is not proved, so nothing else is tried") from error

    def try_all(self) -> None:
        self.result["timer_held"] = False
        self._judge_timer()
        self.result["timer_held"] = True
        self._try_writes()
        options = self._options()
        try:
            self.subject.apply_profile(options)
        except (FabricError, OSError) as error:
            self.checks.append(check("the profile", FAILED, describe(error)))
        else:
            self.checks.append(check("the profile", HELD, "all of it reads back at once"))
            self.result["has_profile"] = True

    def _judge_timer(self) -> None:
        seconds = self.subject.timer_seconds + _TIMER_PATIENCE
        self.system.wait_until(lambda: self._change(TIMER).get("state") in (ROLLED_BACK, None), seconds, 5)
        change = self._change(TIMER)
        if (change.get("state"), change.get("closed_by")) != (ROLLED_BACK, "timer"):
            problem = f"{_TIMER_PATIENCE} s after its deadline, the change is {change.get('state', 'gone')}"
        else:
            problem = some(self._differences().values(), 3)
        self.checks.append(judged("dead-man timer", problem, "it undid a write that nobody confirmed"))
        if problem:
            raise FabricError("its timer is not proved, so nothing else is tried")
        self.checks += self.subject.judge_ended("expiry")

    def _try_writes(self) -> None:
        written: list[tuple[Check, list[str]]] = []
        for found, names in self.subject.try_writes(lambda: self._options(WRITES)):
            self.checks.append(found)
            if names:
                written.append((found, names))
                found.update({"verdict": UNKNOWN, "detail": "written and read back, but not seen to be rolled back"})
        trouble = self._roll_back(WRITES)
        left = self.subject.differences(self.params["start"])
        for found, names in written:
            stuck = [name for name in names if name in left]
            if not stuck:
                found.update({"verdict": HELD, "detail": "written, read back and rolled back"})
            elif set(stuck) <= set(self.subject.excused):
                found["detail"] = f"written and read back; as foretold, not undone: {left[stuck[0]]}"
            else:
                found.update({"verdict": FAILED, "detail": f"written, but after the rollback {left[stuck[0]]}"})
        problem = trouble or some((text for name, text in left.items() if name not in self.subject.excused), 3)
        if written or problem:
            self.checks.append(judged("rollback", problem, "it undid all of these writes at once"))
            self.checks += self.subject.judge_ended("rejection")
        if problem:
            raise FabricError("its rollback is not proved, so the profile is not tried")

    def _roll_back(self, suffix: str) -> str | None:
        """Gives why the change is not rolled back."""
        try:
            if self._change(suffix).get("state") not in (ROLLED_BACK, None):
                self.subject.roll_back(self._id(suffix))
        except (FabricError, OSError) as error:
            return f"change {self._id(suffix)}: {describe(error)}"
        return None

    def put_back(self) -> None:
        troubles = [why for suffix in ("", WRITES, TIMER) if (why := self._roll_back(suffix))]
        problem = some([*troubles, *self._differences().values()], 3)
        self.checks.append(judged("put back", problem, f"{len(self.params['start'])} values compared with the start"))
        self.result["is_back"] = not problem
