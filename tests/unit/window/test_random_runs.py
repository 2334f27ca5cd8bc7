"""Whatever goes wrong, what a run reports of each node is what that node holds, and exit 0 means a whole fabric."""

import random
import shutil
import traceback
from collections import Counter
from dataclasses import replace
from itertools import count

import pytest

from ansible_collections.rdmaops.fabric.plugins.module_utils._change.journal import timestamp
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.variable_table import HOOK_EVENTS
from ansible_collections.rdmaops.fabric.plugins.plugin_utils.window import resuming, rollback, steps
from tests.support.window import CHANGE
from tests.unit.window.toy_fabric import CONFIRM_TIMEOUT, Fault, ToyFabric
from tests.unit.window.toy_nodes import NEW

SHARDS, RUNS_PER_SHARD = 4, 1300
NODE_FAULTS = ("refusal", "refused write", "lost", "lost reply", "dead task", "silent task", "lost journal")
RUN_FAULTS = ("kill", "kill", "kill", "expiry", "late expiry")
STEPS = {
    "change_window": ("read", "open", "apply", "apply", "persist", "read_back", "confirm", "confirm", "rollback"),
    "subnet_manager": ("read", "plan", "open", "apply", "read_back", "confirm", "rollback"),
    "rollback": ("survey", "survey", "rollback"),
    "status": ("status",),
}


def make_fabric(rng, directory):
    names = [f"host{number + 1}" for number in range(rng.randint(1, 3))]
    names += [f"leaf{number + 1}" for number in range(rng.choice([0, 1, 1, 2]))]
    names += [f"sm{number + 1}" for number in range(rng.choice([0, 0, 1, 2]))]
    fabric = ToyFabric(directory, names, converged=[name for name in names if rng.random() < 0.1])
    fabric.common.update(
        roce_proof=rng.choice(["readback", "traffic"]),
        roce_batches=rng.choice(["1", "1,100%", "100%"]),
        roce_failure_budget=rng.choice([0, 0, 1]),
        roce_resume_after=rng.choice(["batch", "confirm"]),
        roce_hooks={event: event for event in HOOK_EVENTS} if rng.random() < 0.5 else {},
        **({"roce_drain_command": "drain", "roce_resume_command": "resume"} if rng.random() < 0.3 else {}),
    )
    return fabric


def draw_fault(rng, fabric, purpose):
    nodes = [
        name
        for name in fabric.nodes
        if purpose not in ("change_window", "subnet_manager") or ("sm" in name) == (purpose == "subnet_manager")
    ]
    chance = rng.random()
    if purpose == "rollback" and chance > 0.6:
        return Fault("lost", "survey", rng.choice(nodes))
    if chance < 0.15:
        return Fault(
            rng.choice(["failing hook"] * 4 + ["kill", "expiry"]), rng.choice([*HOOK_EVENTS, "drain", "resume"]), ""
        )
    if chance < 0.22:
        kind, step = (
            rng.choice(["bad traffic", "bad traffic", "lost", "kill"]),
            rng.choice(["baseline", "canary", "batch", "proof"]),
        )
        return Fault(kind, step, rng.choice(fabric.of_kind("host")))
    if chance < 0.25 and purpose != "subnet_manager":
        return Fault("edit", "read_back" if purpose == "change_window" else "survey", rng.choice(nodes))
    return Fault(rng.choice(NODE_FAULTS + RUN_FAULTS), rng.choice(STEPS[purpose]), rng.choice(nodes))


def stamped_id():
    """Like a time stamp, it is something else by the next time that it is evaluated."""
    evaluations = count()
    return lambda: f"{CHANGE}-{number}" if (number := next(evaluations)) else CHANGE


def night(seed, directory):
    """A few playbook runs on one fabric. Each is checked, and gives a word for how it ended."""
    rng = random.Random(seed)
    fabric = make_fabric(rng, directory)
    windows = ["change_window", *(["subnet_manager"] if fabric.of_kind("subnet_manager") else [])]
    later = rng.choices([*windows, "change_window", "rollback", "status", "wait"], k=rng.randint(1, 2))
    for number, purpose in enumerate([*windows, *later]):
        if purpose == "wait":
            fabric.wait(rng.choice([CONFIRM_TIMEOUT + 1, 10 * CONFIRM_TIMEOUT]))
            purpose = rng.choice(["status", "change_window", "rollback"])
        is_first = number < len(windows)
        limit = None
        if purpose != "subnet_manager" and rng.random() < (0.1 if is_first else 0.5):
            ethernet = [name for name in fabric.nodes if "sm" not in name]
            limit = {rng.choice(ethernet), *(name for name in fabric.nodes if rng.random() < 0.5)}
        placed = [
            draw_fault(rng, fabric, purpose) for _ in range(rng.choice([0, 1, 1, 2, 2] if is_first else [0, 0, 1, 2]))
        ]
        fabric.faults, fabric.bad_traffic = list(placed), set()
        played = fabric.play(purpose, limit, roce_change_id=stamped_id())
        try:
            if played.ending:
                check(fabric, played, purpose)
            if number == 0 and not placed and limit is None:
                assert played.ok, "nothing went wrong"
        except AssertionError as error:
            raise AssertionError(f"seed {seed}, run {number}: {purpose} {limit} {placed}\n{played.text}") from error
        word = "killed" if not played.ending else played.outcome if played.ending.record else "status"
        yield f"{purpose} {word}{'' if not played.ending or played.ok else ' failed'}"
    shutil.rmtree(directory)


def check(fabric, played, purpose):
    assert "unexpected" not in played.text
    if purpose == "status":
        check_status(fabric, played)
        return
    for name, reported in played.ending.record["nodes"].items():
        check_node(fabric, name, reported)
    check_headline(fabric, played)
    check_hooks(fabric, played)
    if played.ok:
        (check_undone if purpose == "rollback" else check_whole)(fabric, played)


def check_node(fabric, name, reported):
    node, state = fabric.nodes[name], reported["state"]
    values, journal = node.dials.values, node.state(CHANGE)
    # After its last word, a node may yet be edited or lose its journal.
    disturbed = name in fabric.edited | fabric.lost_journals
    if state == "confirmed":
        assert disturbed or (journal == "confirmed" and set(values.values()) == {NEW}), name
    elif state == "rolled_back":
        assert journal == "rolled_back" or name in fabric.lost_journals, name
        assert values == fabric.values_at_opening[name] or name in fabric.edited, name
    elif state in ("unchanged", "excluded"):
        assert name not in fabric.written, name
    elif state == "open":
        assert journal == "open" or fabric.expired or disturbed, name
    elif state == "rollback_incomplete":
        assert journal == "rollback_incomplete" or fabric.expired or disturbed, name
    else:
        assert state in ("unreachable", "unknown"), name
        assert name in fabric.lost | fabric.troubled or journal is None, f"{name} could have said what it holds"
        assert name in fabric.lost | fabric.troubled | fabric.lost_journals or name not in fabric.written, name
    if reported["restores_at"] and not disturbed:
        deadline = node.journal(CHANGE).deadline
        assert journal != "confirmed" and (journal != "open" or timestamp(deadline["at"]) <= reported["restores_at"])


def holds_change(fabric, name):
    journal = fabric.nodes[name].journal(CHANGE)
    return bool(journal and journal.held)


def check_headline(fabric, played):
    headline, states = played.lines[-1], played.states
    assert played.ok or played.ending.problem.endswith(f"{headline}.")
    if played.outcome == "confirmed":
        assert all(state in ("confirmed", "unchanged") or name in headline for name, state in states.items())
    elif played.outcome == "rolled_back":
        in_run = [name for name in played.run.members if states[name] != "unchanged"]
        assert all(name in headline for name in in_run if holds_change(fabric, name))
    elif played.outcome in ("refused", "unchanged"):
        assert not fabric.written
    assert not played.ok or played.outcome in ("confirmed", "unchanged", "rolled_back")
    # A node fails the play only for something that happened to it.
    innocent = (
        set(fabric.nodes) - fabric.lost - fabric.troubled - fabric.lost_journals - fabric.edited - fabric.bad_traffic
    )
    if played.run.purpose == "change_window" and played.run.opened and not fabric.expired:
        assert all(fabric.nodes[name].dials.refusing for name in innocent & played.ending.faults.keys())


def check_hooks(fabric, played):
    if fabric.common["roce_hooks"]:
        ends = [name for name, _, _ in played.hooks if name in ("on_confirm", "on_rollback", "always")]
        quiet = played.outcome == "unchanged" and "on_rollback" not in ends
        assert ends == ["on_confirm" if played.outcome == "confirmed" else "on_rollback", "always"][quiet:]
        assert played.hooks[-1][2]["outcome"] == played.outcome
    if fabric.common["roce_hooks"] or "roce_drain_command" in fabric.common:
        assert not fabric.written_in_service
        assert fabric.drained <= set(played.ending.record["drained"])
        assert not (played.ok and fabric.drained) or "except on" in played.lines[-1]


def check_whole(fabric, played):
    """Nothing is left to a timer, and those that began the change together all keep it."""
    for name in played.run.members:
        node = fabric.nodes[name]
        if name in played.lines[-1].partition("except on")[2]:
            assert fabric.common["roce_failure_budget"] and node.kind == "host" and not holds_change(fabric, name)
            continue
        assert set(node.dials.values.values()) == {NEW} and node.state(CHANGE) != "open", name
        if node.state(CHANGE) == "confirmed":
            for other in fabric.together[name] - fabric.lost_journals - played.run.members.keys():
                assert fabric.nodes[other].state(CHANGE) == "confirmed", f"{name} began it with {other}"


def check_undone(fabric, played):
    in_scope = {*played.run.members, *played.run.excluded}
    for name in in_scope:
        assert not holds_change(fabric, name), name
        for other in fabric.together.get(name, ()) if fabric.nodes[name].journal(CHANGE) else ():
            assert not holds_change(fabric, other) or other in played.lines[-1], other
            assert other not in in_scope or fabric.nodes[other].journal(CHANGE), other


def check_status(fabric, played):
    for name, state in played.states.items():
        true_state = fabric.nodes[name].state(CHANGE) or "no_journal"
        assert state == true_state or fabric.expired or (state == "unknown" and name in fabric.lost | fabric.troubled)
    if played.ok and not fabric.expired:
        for name, state in played.states.items():
            if state == "confirmed" and holds_change(fabric, name):
                for other in fabric.together[name] & played.states.keys():
                    journal = fabric.nodes[other].journal(CHANGE)
                    assert journal and (played.states[other] == "confirmed" or not journal.entries), other


def play_nights(first_seed, runs, directory):
    endings = Counter()
    for seed in count(first_seed):
        if endings.total() >= runs:
            return endings
        endings.update(night(seed, directory / str(seed)))
    return None


@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_report_is_true(shard, toy_directory):
    endings = play_nights(shard * 1_000_000, RUNS_PER_SHARD, toy_directory)
    usual = ("confirmed", "killed", "refused failed", "rolled_back failed", "rollback_incomplete failed")
    expected = {f"{purpose} {word}" for purpose in ("change_window", "subnet_manager") for word in usual}
    expected |= {"change_window unchanged", "rollback rolled_back", "rollback rollback_incomplete failed"}
    assert expected | {"status status", "status status failed"} <= set(endings)


def evaluate_the_id_again_to_confirm_hosts(monkeypatch):
    perform = steps.perform

    def forgetful(briefing, node, kinds, live, *rest):
        if briefing.order.step.value in ("confirm", "rollback") and "leaf" not in node:
            briefing = replace(briefing, values={**briefing.values, "roce_change_id": live["roce_change_id"]})
        return perform(briefing, node, kinds, live, *rest)

    monkeypatch.setattr(steps, "perform", forgetful)


def leave_out_silent_nodes_of_the_other_fabric(monkeypatch):
    def may_leave_out(run, node, expected):
        on_infiniband = run.of_kind("subnet_manager", run.claimed)
        return ("sm" not in node) if on_infiniband else ("sm" in node)

    monkeypatch.setattr(rollback, "may_leave_out", may_leave_out)


def forget_who_else_is_in_the_change(monkeypatch):
    claims_on = resuming.claims_on
    monkeypatch.setattr(resuming, "claims_on", lambda *given: [{**its, "members": []} for its in claims_on(*given)])


@pytest.mark.parametrize(
    ("defect", "failing_check"),
    [
        (evaluate_the_id_again_to_confirm_hosts, "check_node"),
        (leave_out_silent_nodes_of_the_other_fabric, "check_undone"),
        (forget_who_else_is_in_the_change, "check_whole"),
    ],
)
def test_the_checks_catch_a_known_defect(defect, failing_check, toy_directory, monkeypatch):
    defect(monkeypatch)
    with pytest.raises(AssertionError, match=r"^seed") as caught:
        play_nights(0, RUNS_PER_SHARD, toy_directory)
    assert failing_check in [frame.name for frame in traceback.extract_tb(caught.value.__cause__.__traceback__)]
