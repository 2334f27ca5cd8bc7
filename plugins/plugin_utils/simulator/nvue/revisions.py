"""Create, edit, list and discard revisions."""

from __future__ import annotations

import time
from typing import Any

from .device import Device
from .errors import Refusal
from .patching import patched
from .tree import Tree, clone

KEPT_REVISIONS = 100
NAMED = ("applied", "startup", "empty")


def find(device: Device, revision_id: str) -> Tree:
    if revision_id not in device.revisions:
        raise Refusal(f"Unknown revision: {revision_id!r}", 404)
    return device.revisions[revision_id]


def create(device: Device, user: str, base: str = "applied") -> str:
    config = device.config(base, user)
    device.state["created"] += 1
    revision_id = str(device.state["created"])
    if device.minor < 3:
        stamp = time.strftime("%Y-%m-%d_%H.%M.%S", time.gmtime(device.now))
        revision_id = f"changeset/{user}/{stamp}_{device.state['created']:04X}"
    device.revisions[revision_id] = {
        "state": "pending",
        "issues": {},
        "progress": "",
        "user": user,
        "parent": device.state["applied_id"],
    }
    device.store(revision_id, config)
    spare = [each for each in device.revisions if not _in_use(device, each)]
    for oldest in spare[: max(0, len(device.revisions) - KEPT_REVISIONS)]:
        delete(device, oldest)
    return revision_id


def _in_use(device: Device, revision_id: str) -> bool:
    return revision_id == device.state["applied_id"] or revision_id in device.state["queue"]


def delete(device: Device, revision_id: str) -> None:
    if revision_id in NAMED or _in_use(device, revision_id):
        raise Refusal(f"Revision {revision_id} is applied or being applied and cannot be deleted", 409)
    find(device, revision_id)
    del device.revisions[revision_id], device.state["configs"][revision_id]
    release(device, revision_id)


def release(device: Device, revision_id: str) -> None:
    """The revision is no longer anyone's pending one."""
    device.state["attached"] = {user: each for user, each in device.state["attached"].items() if each != revision_id}


def editable(device: Device, revision_id: str) -> Tree:
    if revision_id in (*NAMED, "operational") or find(device, revision_id).get("was_live"):
        raise Refusal(f"Revision {revision_id} is read-only: create a new revision")
    if revision_id in device.state["queue"]:
        raise Refusal(f"Revision {revision_id} is being applied", 409)
    return device.revisions[revision_id]


def edit(device: Device, revision_id: str, *patches: Any, start: Tree | None = None) -> None:
    """Merge patches into a revision, all or none. With start, they replace what it held."""
    revision = editable(device, revision_id)
    config = device.config(revision_id) if start is None else start
    for patch in patches:
        config = patched(config, patch, device.minor)
    device.store(revision_id, config)
    revision.update(state="pending", issues={}, progress="")


def describe(device: Device, revision_id: str) -> Tree:
    if revision_id in NAMED:
        state = device.state["save_state"] if revision_id == "applied" else "inactive"
        revision: Tree = {"state": state, "issues": {}, "progress": ""}
        if revision_id == "applied":
            revision["parent"] = device.revisions.get(device.state["applied_id"], {}).get("parent")
    else:
        revision = find(device, revision_id)
    reply = {"state": revision["state"], "transition": {"issue": clone(revision["issues"])}}
    reply["transition"]["progress"] = revision["progress"]
    if revision.get("message"):
        reply["message"] = revision["message"]
    if device.minor >= 5 and revision.get("parent") and revision["state"] != "pending":
        reply["additional-data"] = {"parent-revision-id": revision["parent"]}
    return reply


def listing(device: Device) -> Tree:
    return {revision_id: describe(device, revision_id) for revision_id in (*device.revisions, *NAMED)}
