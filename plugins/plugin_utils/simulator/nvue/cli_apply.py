"""`nv config apply`, which waits for the outcome where REST would return at once."""

from __future__ import annotations

import re

from . import applying, revisions
from .arguments import Arguments
from .device import Device
from .errors import Refusal

SECONDS = {"s": 1, "m": 60, "h": 3600}
SUCCESS = ("applied", "applied_and_saved", "confirm", "dry_run_complete")
CONFIRM_OPTIONS = ("--confirm-yes", "--confirm-no", "--confirm-status")
QUESTIONS = {"ays": "Are you sure? [y/N]", "ignore_fail": "Failure during apply. Ignore? [y/N]"}
Outcome = tuple[int, str, str]


def apply(device: Device, user: str, arguments: Arguments, stdin: str, dry_run: bool = False) -> Outcome:
    arguments.allow("--assume-yes", "--assume-no", "--message", "--confirm", *CONFIRM_OPTIONS, words=3)
    options, named = arguments.options, arguments.words[2:]
    if any(option in options for option in CONFIRM_OPTIONS):
        return _confirm(device, arguments)
    revision_id = named[0] if named else device.state["attached"].get(user)
    if revision_id is None:
        return 0, applying.NO_DIFF + "\n", ""
    request = {
        "message": options.get("--message"),
        "state-controls": {"confirm": _seconds(options.get("--confirm", "0s")), "dry-run": dry_run and "brief"},
    }
    revision_id = applying.start(device, revision_id, user, "CLI", request)
    revision, typed, shown = device.revisions[revision_id], stdin.lower().split(), ""
    applying.settle(device)
    while revision["state"] in QUESTIONS:
        shown += f"{_issues(device, revision_id)}{QUESTIONS[revision['state']]}\n"
        assumed = [word for word in ("no", "yes") if f"--assume-{word}" in options]
        if not assumed and device.quirks["cli_abandons_prompts"]:
            return 1, shown, "Error: EOF when reading a line\n"
        word = assumed[0] if assumed else "yes" if typed and typed.pop(0) in ("y", "yes") else "no"
        applying.answer(device, revision_id, f"{revision['state']}_{word}")
        applying.settle(device)
    assumed_no = "--assume-no" in options and device.quirks["assume_no_rejects_confirm"]
    if revision["state"] == "confirm" and (assumed_no or device.quirks["cli_rejects_confirm"]):
        applying.answer(device, revision_id, "confirm_no")
        applying.settle(device)
    rc, stdout, stderr = _outcome(device, revision_id)
    return rc, shown + stdout, stderr


def _seconds(text: str) -> int:
    found = re.fullmatch("([0-9]{1,9})([smh])", text)
    if not found:
        raise Refusal(f"Invalid confirm time {text!r}: give a number and a unit (s, m or h)")
    return int(found[1]) * SECONDS[found[2]]


def _issues(device: Device, revision_id: str) -> str:
    issues = device.revisions[revision_id]["issues"].values()
    return "".join(f"{issue['severity'].capitalize()}: {issue['message'].rstrip()}\n" for issue in issues)


def _outcome(device: Device, revision_id: str) -> Outcome:
    revision = device.revisions[revision_id]
    headline, issues = f"{revision['state']} [rev_id: {revision_id}]\n", _issues(device, revision_id)
    if applying.NO_DIFF in issues:
        return 0, applying.NO_DIFF + "\n", ""
    if revision["state"] in SUCCESS:
        return 0, headline, issues
    if revision_id in device.state["queue"]:
        # The real command would block; a simulator without a daemon has nothing to wait for.
        return 1, "", f"Error: timed out waiting for the apply to finish\n{headline}"
    return 1, "", f"{revision['progress']}\n{issues}{headline}"


def _confirm(device: Device, arguments: Arguments) -> Outcome:
    waiting = [each for each in device.state["queue"] if device.revisions[each]["state"] == "confirm"]
    revision_id = next(iter(arguments.words[2:] or waiting), None)
    if revision_id is not None:
        revisions.find(device, revision_id)
    if "--confirm-status" in arguments.options:
        if revision_id is None or revision_id not in waiting:
            return 0, "No apply is waiting for confirmation\n", ""
        left = applying.seconds_to_rollback(device, revision_id)
        return 0, f"confirm [rev_id: {revision_id}]\nRolls back in {left} seconds\n", ""
    if revision_id is None:
        raise Refusal("No apply is waiting for confirmation")
    accept = "--confirm-yes" in arguments.options
    applying.answer(device, revision_id, "confirm_yes" if accept else "confirm_no")
    applying.settle(device)
    return _outcome(device, revision_id) if accept else (0, f"confirm_fail [rev_id: {revision_id}]\n", "")
