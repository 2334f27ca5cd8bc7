"""The states that a revision passes through once it is applied.

Nothing runs in the background. The revision at the head of the queue moves one state on per poll, and per
`step_seconds` of the switch's clock; `catch_up` replays what fell due since the last request.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from . import revisions
from .defaults import auto_saves
from .device import Device, Directory, locked
from .errors import Refusal
from .tree import Tree, dig

PROMPT_SECONDS = 60
PROMPTS = ("ays", "ignore_fail", "confirm")
NEXT_STATE = {
    "verified": "readying",
    "readying": "ready",
    "ays_yes": "reloading",
    "ignore_fail_yes": "reloaded",
    "reloaded": "checking",
    "checking": "checked",
    "auto_save": "auto_saving",
    "save": "saving",
    "saving": "saved",
}
NO_DIFF = "config apply executed with no config diff"


@contextmanager
def opened(state_dir: Directory) -> Iterator[Device]:
    """The locked device, with everything done that its clock says is due."""
    with ExitStack() as stack:
        device = stack.enter_context(locked(state_dir))
        catch_up(device)
        yield device


def start(device: Device, revision_id: str, user: str, origin: str, request: Tree) -> str:
    """Queue an apply. The request has the shape of the REST body."""
    if revision_id in revisions.NAMED:
        revision_id = revisions.create(device, user, base=revision_id)
    revision = revisions.find(device, revision_id)
    if revision_id in device.state["queue"]:
        raise Refusal(f"Revision {revision_id} is already being applied", 409)
    revision.update(state="apply", issues={}, progress="", message=request.get("message", revision.get("message")))
    revision["run"] = {
        "user": user,
        "origin": origin,
        "since": device.now,
        "answers": request.get("auto-prompt") or {},
        "confirm": dig(request, "state-controls", "confirm") or 0,
        "dry_run": dig(request, "state-controls", "dry-run"),
    }
    device.state["queue"].append(revision_id)
    return revision_id


def answer(device: Device, revision_id: str, reply: str) -> None:
    revision = revisions.find(device, revision_id)
    if reply == "confirm_yes" and revision["state"] == "confirm" and device.take_fault("expire_confirm"):
        _Apply(device).time_out()
    if revision["state"] != reply.rpartition("_")[0]:
        raise Refusal(f"Revision {revision_id} is in state {revision['state']}: cannot move to {reply}", 409)
    revision["state"] = reply
    revision["run"]["since"] = device.now


def save(device: Device) -> None:
    device.store("startup", device.config("applied"))
    device.state["save_state"] = "save"


def seconds_to_rollback(device: Device, revision_id: str) -> int:
    run = device.revisions[revision_id]["run"]
    return round(float(run["since"] + run["confirm"] - device.now))


def catch_up(device: Device) -> None:
    while device.state["queue"]:
        apply = _Apply(device)
        if apply.run.get("stuck") or apply.due() > device.now:
            return
        apply.at = apply.due()
        if apply.state in PROMPTS:
            apply.time_out()
        else:
            apply.step()


def poll(device: Device) -> bool:
    """Move one state on, unless the switch is idle, stuck or waiting for an answer."""
    device.state["save_state"] = NEXT_STATE.get(device.state["save_state"], device.state["save_state"])
    if not device.state["queue"]:
        return False
    apply = _Apply(device)
    if apply.run.get("stuck") or apply.state in PROMPTS:
        return False
    apply.step()
    return True


def settle(device: Device) -> None:
    while poll(device):
        pass


def unstick(device: Device) -> None:
    if device.state["queue"] and (apply := _Apply(device)).run.get("stuck"):
        apply.enter(apply.run.pop("stuck"))


def reboot(device: Device) -> None:
    for revision_id in device.state["queue"]:
        device.revisions[revision_id]["state"] = "inactive"
        del device.revisions[revision_id]["run"]
    startup = device.config("startup")
    if startup != device.config("applied"):
        device.state["applied_id"] = "startup"
    device.store("applied", startup)
    device.program(startup, booting=True)
    device.state.update(queue=[], attached={}, tokens={}, counters={}, booted=device.now)


class _Apply:
    """The apply at the head of the queue."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.id: str = device.state["queue"][0]
        self.revision = device.revisions[self.id]
        self.run: Tree = self.revision["run"]
        self.state: str = self.revision["state"]
        self.at = device.now

    def due(self) -> float:
        waits = {"confirm": self.run["confirm"], "ays": PROMPT_SECONDS, "ignore_fail": PROMPT_SECONDS}
        return float(self.run["since"] + waits.get(self.state, self.device.quirks["step_seconds"]))

    def enter(self, state: str) -> None:
        self.revision["state"] = self.run["answers"].get(state) or state
        self.run["since"] = self.at

    def finish(self, state: str, progress: str = "") -> None:
        self.revision.update(state=state, progress=progress)
        del self.revision["run"]
        queue = self.device.state["queue"]
        queue.pop(0)
        if queue:
            waiting = self.device.revisions[queue[0]]["run"]
            waiting["since"] = max(waiting["since"], self.at)

    def report(self, severity: str, code: str, message: str, **data: str) -> None:
        issues = self.revision["issues"]
        key = f"issue-{len(issues):05}" if self.device.minor >= 11 else str(len(issues))
        issues[key] = {"code": code, "data": data, "message": message, "severity": severity}

    def step(self) -> None:
        if "resume" in self.run:
            self.enter(self.run.pop("resume"))
        elif self.state in NEXT_STATE:
            self.enter(NEXT_STATE[self.state])
        else:
            getattr(self, f"_after_{self.state}")()

    def time_out(self) -> None:
        if self.state == "confirm":
            self.report("error", "confirm_timeout", "The apply was not confirmed in time and was rolled back")
            self._after_confirm_no()
            return
        self.revision["issues"] = {}
        self.report("error", "client_timeout", "Timeout while waiting for client response")
        getattr(self, f"_after_{self.state}_no")()

    def _held_up(self, resume: str, live: bool) -> bool:
        """Enter an injected hang or unknown state, if one is due on this side of going live."""
        for name, default in (("hang_apply", "reloading" if live else "verifying"), ("unknown_state", "quiescing")):
            fault = self.run["faults"].get(name)
            if fault and fault.get("live", False) == live:
                self.enter(fault.get("state", default))
                self.run["resume" if fault.get("transient") else "stuck"] = resume
                return True
        return False

    def _after_apply(self) -> None:
        names = ("reject_apply", "hang_apply", "unknown_state", "step_fails", "silent_noop")
        self.run["faults"] = {} if self.run["dry_run"] else {name: self.device.take_fault(name) for name in names}
        if not self._held_up("verifying", live=False):
            self.enter("verifying")

    def _after_verifying(self) -> None:
        config = self.device.config(self.id)
        if fault := self.run["faults"].get("reject_apply"):
            self.report("error", "config_invalid", fault.get("message", "Config invalid: injected rejection"))
            self.finish(fault.get("state", "invalid"), "Invalid config")
        elif broken := self.device.violations(config):
            for location, reason in broken:
                message = f"Config invalid at {location}: {reason}\n"
                self.report("error", "config_invalid", message, location=location, reason=f"{reason}\n")
            self.finish("invalid", "Invalid config")
        elif config == self.device.config("applied"):
            self.revision["issues"] = {"issue-00000": {"message": NO_DIFF, "severity": "info"}}
            self.finish("invalid")
        elif self.run["dry_run"]:
            detail = "Would write /etc/cumulus/datapath/qos/qos_features.conf and reload switchd"
            changes_qos = config.get("qos") != self.device.config("applied").get("qos")
            self.finish("dry_run_complete", detail if changes_qos and self.run["dry_run"] == "verbose" else "")
        else:
            self.enter("verified")

    def _files_to_overwrite(self) -> list[str]:
        policy = dig(self.device.config(self.id), "system", "config", "apply", default={})
        if policy.get("overwrite") == "controlled":
            return []
        return [path for path in self.device.state["hand_edited"] if path not in policy.get("ignore", {})]

    def _after_ready(self) -> None:
        files = self._files_to_overwrite()
        for path in files:
            message = f"The following file has been changed outside NVUE and WILL be overwritten: {path}"
            self.report("warning", "file_changed", message, file=path)
        if self.device.quirks["first_apply"]:
            self.report("warning", "first_apply", "This is the first NVUE apply: existing files WILL be overwritten")
        self.enter("ays" if self.revision["issues"] else "reloading")

    def _after_ays_no(self) -> None:
        self.finish("ays_fail", "Aborted apply after warnings")

    def _after_reloading(self) -> None:
        device, faults = self.device, self.run["faults"]
        overwritten = self._files_to_overwrite()
        device.state["hand_edited"] = [path for path in device.state["hand_edited"] if path not in overwritten]
        device.quirks["first_apply"] = False
        self.revision["issues"] = {}
        self.run["previous"] = {"id": device.state["applied_id"], "config": device.config("applied")}
        failure = faults["step_fails"] and faults["step_fails"].get("message", "Unable to reload switchd.service")
        if not failure and not faults["silent_noop"]:
            try:
                device.program(device.config(self.id))
            except OSError as error:
                failure = str(error)
        if failure:
            self.report("error", "reload_failed", failure)
            self.enter("ignore_fail")
        elif not self._held_up("reloaded", live=True):
            self.enter("reloaded")
        if not (device.quirks["applied_lags_confirm"] and self.run["confirm"]):
            self._publish()

    def _publish(self) -> None:
        """Show the revision as `applied`."""
        noop = self.run["faults"]["silent_noop"]
        if not noop or noop.get("asic_only"):
            self.device.store("applied", self.device.config(self.id))
        self.device.state.update(applied_id=self.id, save_state="applied")
        self.revision["parent"] = self.run["previous"]["id"]

    def _roll_back(self) -> None:
        previous = self.run["previous"]
        self.device.store("applied", previous["config"])
        self.device.program(previous["config"])
        self.device.state["applied_id"] = previous["id"]

    def _after_ignore_fail_no(self) -> None:
        self._roll_back()
        self.finish("apply_fail", "Failure during apply; rolled back")

    def _after_checked(self) -> None:
        revisions.release(self.device, self.id)
        self.revision["was_live"] = True
        if self.run["confirm"]:
            self.enter("confirm")
        else:
            self._after_confirm_yes()

    def _after_confirm_no(self) -> None:
        self._roll_back()
        self.finish("confirm_fail", "Rolled back")

    def _after_confirm_yes(self) -> None:
        self._publish()
        superseded = self.run["previous"]["id"]
        if self.device.quirks["marks_previous"] and superseded != self.id and superseded in self.device.revisions:
            self.device.revisions[superseded]["state"] = "previous"
        self.device.state["history"].append(
            {
                "rev-id": self.id,
                "date": time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(self.at)),
                "user": self.run["user"],
                "type": self.run["origin"],
                "message": self.revision["message"] or "",
            }
        )
        del self.device.state["history"][: -revisions.KEPT_REVISIONS]
        self.device.state["applies"] += 1
        if auto_saves(self.device.config("applied"), self.device.minor):
            self.enter("applied")
        else:
            self.finish("applied")

    def _after_applied(self) -> None:
        self.enter("auto_save")

    def _after_auto_saving(self) -> None:
        self.device.store("startup", self.device.config("applied"))
        self.finish("applied_and_saved")
