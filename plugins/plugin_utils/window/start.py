"""The first step of a run: its variables are checked, and its evidence directory is taken."""

from __future__ import annotations

import fcntl
import os
import socket
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Callable

from ...module_utils._change.journal import timestamp
from ...module_utils._errors import FabricError, InvalidInput, Refused, describe
from ...module_utils._values import to_choice
from ..evidence import change_dir, change_id_of, read_json_if_present, write_json
from ..inventory import HOST, Variables, flag, intent_of
from . import gates, hooks
from .batches import DEFAULT_BATCHES, batch_sizes, parse_share
from .clock import read_clock
from .ledger import Run

PROOFS = ("wire", "traffic", "readback")
EARLIER = "earlier"
_ONE_PER_RUN = (
    *("roce_change_id", "roce_evidence_dir", "roce_window_start", "roce_window_end"),
    *("roce_oob_confirmed", "roce_hosts_drained", "roce_proof", "roce_failure_budget"),
)
_OWNER = ".running"
_KEPT_IN_PLACE = ("before", "rollback", EARLIER)


def new_run(
    purpose: str,
    variables: Variables,
    variables_of: Callable[[str], Variables],
    kinds: Mapping[str, str],
    known: Sequence[str],
    check: bool,
) -> Run:
    excluded = gates.excluded_nodes(variables, known)
    in_scope = {node: kind for node, kind in kinds.items() if node not in excluded}
    if not in_scope:
        raise InvalidInput("roce_exclude leaves no node to work on; shorten it")
    run = Run(purpose, change_id_of(variables), str(change_dir(variables)), check, time.time(), in_scope)
    run.excluded = excluded
    run.has_hooks = bool({hooks.of_host(variables_of(host)) for host in run.of_kind(HOST)} - {None})
    batch_sizes(variables("roce_batches", DEFAULT_BATCHES), len(in_scope))
    for consent in ("roce_allow_disruption", "roce_allow_irreversible", "roce_rollback_force", "roce_hosts_drained"):
        flag(variables, consent)
    return run


def begin_window(
    run: Run, variables: Variables, variables_of: Callable[[str], Variables], checked: list[gates.Gate]
) -> None:
    run.gates = checked
    run.proof = to_choice(variables("roce_proof", PROOFS[0]), "roce_proof", PROOFS)
    run.budget = parse_share(variables("roce_failure_budget", 0), "roce_failure_budget", len(run.of_kind(HOST)), 0)
    run.switch_grace = read_clock(variables).switch_grace
    run.undo_command = _undo_command(run, variables)
    voters = set(run.of_kind(HOST) or run.kinds)
    shared = {name: variables(name, None) for name in _ONE_PER_RUN}
    for node in run.kinds:
        its = variables_of(node)
        try:
            intent_of(its)
            # Switches may leave these to the hosts' group, but may not say otherwise.
            for name, value in shared.items():
                own = its(name, None)
                if own != value and (own is not None or node in voters):
                    raise InvalidInput(f"{name} is {own!r} here but {value!r} elsewhere; give the whole run one value")
        except InvalidInput as error:
            raise InvalidInput(f"{node}: {error}. Nothing was changed") from error
    take_directory(Path(run.directory))
    if not run.check_mode:
        run.halts += gates.failures(checked)


def _undo_command(run: Run, variables: Variables) -> list[str]:
    """For the same nodes as this run, from the same directory."""
    words = ["ansible-playbook", "rdmaops.fabric.rollback"]
    for source in map(str, variables("ansible_inventory_sources", [])):
        words += ["-i", source.removeprefix(f"{os.getcwd()}/")]
    if variables("ansible_limit", None):
        words += ["--limit", str(variables("ansible_limit", None))]
    words += ["-e", f"roce_change_id={run.change_id}"]
    return words + (["-e", f"roce_exclude={','.join(run.excluded)}"] if run.excluded else [])


def take_directory(directory: Path) -> None:
    """Refuse a second run under one id, and move the previous run's evidence aside instead of overwriting it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory / ".lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            owner = read_json_if_present(directory / _OWNER)
            if owner and owner["machine"] == socket.gethostname() and _is_another_run(owner["pid"]):
                raise Refused(f"process {owner['pid']} is already running this change ({directory}); let it finish")
            write_json(directory / _OWNER, {"machine": socket.gethostname(), "pid": os.getppid()})
        old = [path for path in directory.iterdir() if path.name not in _KEPT_IN_PLACE and path.name[0] != "."]
        if old:
            ended = timestamp(max(path.stat().st_mtime for path in old)).replace(":", "")
            archive = directory / EARLIER / f"{ended}-{os.urandom(2).hex()}"
            archive.mkdir(parents=True)
            for path in old:
                path.rename(archive / path.name)
    except OSError as error:
        raise FabricError(f"cannot keep evidence in {directory} ({describe(error)}); set roce_evidence_dir") from error


def release_directory(directory: Path) -> None:
    (directory / _OWNER).unlink(missing_ok=True)


def _is_another_run(pid: int) -> bool:
    # Tasks run in children of ansible-playbook.
    if pid == os.getppid():
        return False
    try:
        return b"ansible" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False
