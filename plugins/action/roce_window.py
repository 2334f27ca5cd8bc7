# Copyright (c) rdmaops.fabric maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._change.journal import ROLLBACK_INCOMPLETE, timestamp
from ..module_utils._errors import FabricError, InvalidInput
from ..module_utils._values import some
from ..plugin_utils.action import FabricAction, say
from ..plugin_utils.inventory import GROUPS, HOST, SUBNET_MANAGER, SWITCH
from ..plugin_utils.verify.table import proof_lines
from ..plugin_utils.window import hooks, outcome, proof, rollout, start, status, undoing
from ..plugin_utils.window.clock import read_clock
from ..plugin_utils.window.gates import excluded_nodes
from ..plugin_utils.window.ledger import Ledger, Run
from ..plugin_utils.window.planning import plan_window

_FIRST_STEPS = ("begin", "begin_rollback", "status")
_LATER_STEPS = (
    *("plan", "peers", "start", "opened", "drain", "admit", "end_batch", "resumed", "judge_traffic", "judge_readback"),
    *("plan_rollback", "drain_for_undo", "admit_undo", "end_undo_batch", "finish"),
)


class ActionModule(FabricAction):
    """Each step is the method of its name. Later ones get the run, which is saved after them."""

    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "required": True, "choices": [*_FIRST_STEPS, *_LATER_STEPS]},
        "gates": {"type": "list", "elements": "dict"},
        "hook": {"type": "dict"},
    }

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        self.args, self.ledger = args, Ledger()
        step = getattr(self, f"_{args['step']}")
        if args["step"] in _FIRST_STEPS:
            return dict(step())
        run = self.ledger.load()
        if run is None:
            raise self._no_nodes()
        result = step(run) or {}
        if args["step"] != "finish":
            self.ledger.save(run)
        return result

    @staticmethod
    def _no_nodes() -> InvalidInput:
        return InvalidInput(f"no node of {', '.join(GROUPS.values())} is in reach; check the inventory and --limit")

    @property
    def _batch(self) -> list[str]:
        return [str(node) for node in self.task_vars["ansible_play_batch"]]

    def _kinds(self, kinds: tuple[str, ...]) -> dict[str, str]:
        members = {kind: set(self.members(GROUPS[kind])) for kind in kinds}
        both = sorted(members[HOST] & members[SWITCH])
        if both:
            raise InvalidInput(f"{some(both)} is in both roce_hosts and roce_switches; keep it in one")
        playing = map(str, self.task_vars["ansible_play_hosts_all"])
        return {node: kind for node in playing for kind in reversed(kinds) if node in members[kind]}

    def _new_run(self, purpose: str, kinds: tuple[str, ...]) -> Run:
        self.ledger.clear()
        return start.new_run(
            purpose, self.variables, self.variables_of, self._kinds(kinds), self.members("all"), self.check_mode
        )

    def _begin(self) -> dict[str, Any]:
        run = self._new_run("change_window", (HOST, SWITCH))
        start.begin_window(run, self.variables, self.variables_of, self.args["gates"] or [])
        self.ledger.save(run)
        return {"go": not run.halts, "directory": run.directory, "excluded": run.excluded}

    def _plan(self, run: Run) -> None:
        say(plan_window(self.ledger, run, self.members(GROUPS[HOST]), self.variables, self.variables_of))

    def _peers(self, run: Run) -> dict[str, Any]:
        """Hosts of this window if it has two, else reference peers outside --limit."""
        inside = rollout.healthy(self.ledger, run, run.of_kind(HOST))
        outside = [node for node in self.members(GROUPS[HOST]) if node not in run.kinds and node not in run.excluded]
        return {"peers": inside if len(inside) > 1 else inside + outside}

    def _start(self, run: Run) -> None:
        if run.needs_traffic:
            proof.judge_baseline(run)
            say(f"Already failing before the change: {fault}" for fault in run.known_faults[:20])
        now = time.time()
        deadline = read_clock(self.variables).deadline(now)
        if deadline <= now:
            run.halts.append("the window closed during the pre-flight; book a longer one")
        if not run.halts:
            run.deadline = deadline

    def _opened(self, run: Run) -> None:
        if run.deadline is None:
            return
        # A switch that an earlier run changed keeps that run's timer, and hosts must still go first.
        expiries = (
            self.ledger.outcome("open", node).get("expires") for node in run.resumed if run.kinds[node] == SWITCH
        )
        run.deadline = min([run.deadline, *(expiry - run.switch_grace for expiry in expiries if expiry)])
        say([f"Unless it is confirmed, this change undoes itself at {timestamp(run.deadline)}."])

    def _drain(self, run: Run) -> dict[str, Any]:
        run.batch_began = time.time()
        if rollout.going(self.ledger, run):
            rollout.check_time(run, self._batch, run.batch_began)
        hosts = rollout.healthy(self.ledger, run, self._batch) if rollout.going(self.ledger, run) else []
        return self._ask_hook(run, hooks.DRAIN, hosts)

    def _ask_hook(self, run: Run, hook: str, hosts: list[str]) -> dict[str, Any]:
        argv = hooks.argv(self.variables, hook, hosts)
        run.in_hook = hosts if argv else []
        if hook == hooks.DRAIN:
            run.drained = sorted({*run.drained, *hosts})
        return {"argv": argv}

    def _hook_failure(self, run: Run, hook: str) -> str | None:
        hosts, run.in_hook = run.in_hook, []
        return hooks.failure(hook, hosts, self.args["hook"]) if hosts else None

    def _admit(self, run: Run) -> dict[str, Any]:
        run.halts += filter(None, [self._hook_failure(run, hooks.DRAIN)])
        go = rollout.admit(self.ledger, run, self._batch, time.time())
        is_first = len(run.host_batches) > 1 and self._batch[0] in run.host_batches[0]
        run.canaries = self._batch if go and is_first else []
        return {"go": go, "canary": bool(run.canaries) and run.needs_traffic}

    def _end_batch(self, run: Run) -> dict[str, Any]:
        if run.canaries:
            # A canary that fails stops the window, whatever the budget.
            run.halts += filter(None, (self.ledger.failure("apply", host) for host in run.canaries))
            if run.needs_traffic and not run.halts:
                proof.judge_canary(run, run.canaries)
        # The canary's traffic test says nothing about how long a batch takes.
        if run.batch_began and not (run.canaries and run.needs_traffic):
            run.longest_batch = max(run.longest_batch, time.time() - run.batch_began)
        # Hosts that are about to be undone stay drained until they are.
        hosts = rollout.healthy(self.ledger, run, self._batch) if rollout.going(self.ledger, run) else []
        return self._ask_hook(run, hooks.RESUME, hosts)

    def _resumed(self, run: Run) -> None:
        hosts, failure = run.in_hook, self._hook_failure(run, hooks.RESUME)
        if failure:
            run.hook_failures.append(failure)
        else:
            run.drained = [host for host in run.drained if host not in hosts]

    def _judge_traffic(self, run: Run) -> None:
        proof.judge_traffic(self.ledger, run)
        verification = proof.load(run, proof.FINAL)
        say(proof_lines(verification, most=40) if verification["rows"] else [])

    def _judge_readback(self, run: Run) -> None:
        proof.judge_readback(self.ledger, run, self.variables)

    def _begin_rollback(self) -> dict[str, Any]:
        run = self._new_run("rollback", (HOST, SWITCH, SUBNET_MANAGER))
        run.directory = str(run.path("rollback"))
        try:
            start.take_directory(Path(run.directory))
        except FabricError as error:
            # Nothing about evidence may stand in the way of a rollback.
            say([str(error)])
        self.ledger.save(run)
        return {"directory": run.directory}

    def _plan_rollback(self, run: Run) -> None:
        managers = self.members(GROUPS[SUBNET_MANAGER])
        say(undoing.plan_rollback(self.ledger, run, managers, self.variables, self.variables_of))

    def _drain_for_undo(self, run: Run) -> dict[str, Any]:
        hosts = [node for node in self._batch if run.kinds[node] == HOST and node in run.written]
        return self._ask_hook(run, hooks.DRAIN, [host for host in hosts if host not in run.drained])

    def _admit_undo(self, run: Run) -> None:
        hosts, failure = run.in_hook, self._hook_failure(run, hooks.DRAIN)
        if failure:
            run.hook_failures.append(failure)
            # An unconfirmed change is undone regardless, as its timer would do.
            run.held_back += [host for host in hosts if self.ledger.outcome("survey", host).get("was_confirmed")]
        if run.held_back:
            # Busy hosts that keep the change need their switches to keep it too.
            run.held_back += [switch for switch in run.of_kind(SWITCH) if switch not in run.held_back]

    def _end_undo_batch(self, run: Run) -> dict[str, Any]:
        back = [host for host in self._batch if host in run.drained and not self.ledger.failure("rollback", host)]
        # Undone alone, a host no longer matches the switches that keep the change.
        mismatched = run.switch_batches and rollout.succeeded(self.ledger, run)
        return self._ask_hook(run, hooks.RESUME, [] if mismatched else back)

    def _finish(self, run: Run) -> dict[str, Any]:
        end = outcome.end_window if run.purpose == "change_window" else outcome.end_rollback
        ending = end(self.ledger, run)
        say(outcome.save_evidence(self.ledger, run, ending, self.variables))
        say(outcome.closing_lines(run, ending, self.variables))
        start.release_directory(Path(run.directory))
        self.ledger.clear()
        return {
            "outcome": ending.record["outcome"],
            "problem": ending.message() if ending.failed else "",
            "artifacts": outcome.artifacts(run, ending),
        }

    def _status(self) -> dict[str, Any]:
        excluded = excluded_nodes(self.variables, self.members("all"))
        nodes = [node for node in self._kinds((HOST, SWITCH, SUBNET_MANAGER)) if node not in excluded]
        if not nodes:
            raise self._no_nodes()
        states = status.node_states(self.ledger, nodes)
        self.ledger.clear()
        say(status.status_lines(states))
        open_questions = [
            node for node, its in states.items() if its["state"] in ("unknown", "overdue", ROLLBACK_INCOMPLETE)
        ]
        return {
            "problem": f"{some(open_questions)}: not readable, or not fully rolled back" if open_questions else "",
            "artifacts": {"roce_status_result": states},
        }
